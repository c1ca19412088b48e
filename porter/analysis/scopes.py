"""What a name stands for at a place in a file: an import, or something of the file's own."""

import ast
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from porter.cuda_words import MODULES
from porter.syntax.nodes import Definition, Function, statements

Path = list[Any]  # the nodes from the module down to one of them
Import = ast.Import | ast.ImportFrom

COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_SCOPES = {ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda}
_SCOPES |= set(COMPREHENSIONS)
_SIMPLE = {ast.Expr, ast.Return, ast.Assert, ast.Raise, ast.Pass}
# Functions whose second argument names a member of the first. `object` is that of `mock.patch`.
_BY_NAME = {"getattr", "hasattr", "setattr", "delattr", "object"}


class Binding(NamedTuple):
    statement: Any
    imported: str = ""  # the dotted name, for an import


def dotted(node: ast.AST) -> list[str]:
    """`["a", "b"]` for `a.b`. The first is empty if the chain starts with something else."""
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return [node.id if isinstance(node, ast.Name) else "", *reversed(parts)]


def called(node: ast.AST) -> str:
    """The last name of what a call or a decorator calls."""
    return dotted(node.func if isinstance(node, ast.Call) else node)[-1]


def is_lookup(node: Any) -> bool:
    """`getattr(owner, "member")` and the like."""
    return (
        isinstance(node, ast.Call)
        and called(node) in _BY_NAME
        and len(node.args) > 1
        and isinstance(node.args[1], ast.Constant)
    )


def looked_up(path: Path) -> ast.Attribute | None:
    """`owner.member`, if the path ends in the member's name in such a call."""
    if len(path) > 1 and is_lookup(path[-2]) and path[-1] is path[-2].args[1]:
        return ast.Attribute(path[-2].args[0], str(path[-1].value))
    return None


def assigned(target: ast.AST | None) -> Iterator[str]:
    if isinstance(target, ast.Name):
        yield target.id
    elif isinstance(target, ast.Starred):
        yield from assigned(target.value)
    elif isinstance(target, ast.Tuple | ast.List):
        for element in target.elts:
            yield from assigned(element)


def binds(node: ast.AST) -> bool:
    """Whether a name that stands in this node is given its value there."""
    is_stored = isinstance(getattr(node, "ctx", None), ast.Store)
    return is_stored or isinstance(node, Definition | ast.alias)


def imported(statement: Import) -> Iterator[tuple[str, str]]:
    """Each name that an import binds, and the dotted name that it stands for."""
    for alias in statement.names:
        if isinstance(statement, ast.ImportFrom):
            origin = ".".join(filter(None, [statement.module, alias.name]))
            yield alias.asname or alias.name, "." * statement.level + origin
        elif alias.asname:
            yield alias.asname, alias.name
        else:
            root = alias.name.partition(".")[0]
            yield root, root


def modules(statement: Import) -> list[str]:
    """The dotted names that an import may load. Those of a relative one start with dots."""
    if isinstance(statement, ast.Import):
        return [alias.name for alias in statement.names]
    return [origin.removesuffix(".*") for _, origin in imported(statement)]


def module_alias(statement: ast.AST) -> str:
    """The module, for a statement like `cuda = torch.cuda`, which is an import in all but form."""
    if type(statement) is not ast.Assign or type(statement.value) is not ast.Attribute:
        return ""
    name = ".".join(dotted(statement.value))
    return name if name in MODULES and [*map(type, statement.targets)] == [ast.Name] else ""


def _stored_by(statement: Any) -> Iterator[str]:
    targets = getattr(statement, "targets", None) or [getattr(statement, "target", None)]
    for target in [*targets, *(item.optional_vars for item in getattr(statement, "items", ()))]:
        yield from assigned(target)


def _bindings(scope: Any) -> dict[str, list[Binding]]:
    table = defaultdict(list)
    if isinstance(scope, COMPREHENSIONS):
        return {
            name: [Binding(scope)] for loop in scope.generators for name in assigned(loop.target)
        }
    if arguments := getattr(scope, "args", None):
        named = [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs]
        for argument in filter(None, [*named, arguments.vararg, arguments.kwarg]):
            table[argument.arg].append(Binding(argument))
    outer = []
    fallbacks: set[ast.stmt] = set()
    for statement in () if isinstance(scope, ast.Lambda) else statements(scope.body):
        kind = type(statement)
        if kind in _SIMPLE:
            continue
        if kind is ast.Import or kind is ast.ImportFrom:
            for name, origin in imported(statement):
                table[name].append(Binding(statement, origin))
        elif origin := module_alias(statement):
            table[statement.targets[0].id].append(Binding(statement, origin))
        elif kind is ast.Try:
            fallbacks.update(each for handler in statement.handlers for each in handler.body)
        elif kind in _SCOPES:
            table[statement.name].append(Binding(statement))
        elif kind is ast.Global or kind is ast.Nonlocal:
            outer += statement.names
        else:
            for name in _stored_by(statement):
                # What stands in for an import that failed is still that import.
                if not (statement in fallbacks and name in table and table[name][-1].imported):
                    table[name].append(Binding(statement))
    if not isinstance(scope, ast.Module):
        for name in outer:
            table.pop(name, None)
    return table


class Scopes:
    """Reads a scope when a name is looked up in it."""

    def __init__(self) -> None:
        self._tables: dict[ast.AST, dict[str, list[Binding]]] = {}
        self._meanings: dict[tuple[ast.AST, str], tuple[str, float]] = {}

    def table(self, scope: ast.AST) -> dict[str, list[Binding]]:
        if scope not in self._tables:
            self._tables[scope] = _bindings(scope)
        return self._tables[scope]

    def origin(self, name: str, path: Sequence[Any]) -> str | None:
        """The dotted name of an import; empty for the file's own name, None for an unbound one."""
        use = path[-1]
        for nth, scope in enumerate(enclosing(path)):
            if nth and isinstance(scope, ast.ClassDef):
                continue
            if name not in self.table(scope):
                continue
            origin, rebound_at = self._meaning(scope, name)
            # In `X = X and y` at the top of a module or class, the right side is still the old X.
            runs_first = not nth and use.lineno <= rebound_at
            if origin and (runs_first or rebound_at == math.inf):
                return origin
            if not (runs_first and isinstance(scope, ast.ClassDef)):
                return ""
        return None

    def _meaning(self, scope: ast.AST, name: str) -> tuple[str, float]:
        """What a scope imports a name as, and the line where it first binds it otherwise."""
        if (scope, name) not in self._meanings:
            bindings = self.table(scope)[name]
            origin = next((each.imported for each in reversed(bindings) if each.imported), "")
            own = (each.statement for each in bindings if not each.imported)
            lines = (node.end_lineno for node in own if not (origin and _is_placeholder(node)))
            self._meanings[scope, name] = origin, min(lines, default=math.inf)
        return self._meanings[scope, name]

    def binder(self, name: str, path: Sequence[Any]) -> Any:
        """The scope whose variable a name is at the end of the path, or None."""
        for nth, scope in enumerate(enclosing(path)):
            if not (nth and isinstance(scope, ast.ClassDef)) and name in self.table(scope):
                return scope
        return None

    def resolve(self, node: ast.AST, path: Sequence[Any]) -> str:
        """The dotted name of a chain of attributes, through the file's imports."""
        root, *rest = dotted(node)
        return ".".join([(root and self.origin(root, path)) or root, *rest])


def _is_placeholder(statement: ast.AST) -> bool:
    """`name = None`, where the import is conditional."""
    value = getattr(statement, "value", None)
    return isinstance(value, ast.Constant) and value.value is None


def enclosing(path: Sequence[Any]) -> Iterator[Any]:
    """The scopes that the end of a path runs in, innermost first."""
    for depth in range(len(path) - 2, -1, -1):
        node = path[depth]
        if type(node) in _SCOPES:
            child = path[depth + 1]
            # Decorators, bases and defaults run outside the definition that they belong to.
            if (
                isinstance(child, ast.stmt)
                or isinstance(node, COMPREHENSIONS)
                or child is node.body
            ):
                yield node


def at_import(path: Path) -> bool:
    """Whether the end of the path runs when the file is imported."""
    return not any(isinstance(scope, Function | ast.Lambda) for scope in enclosing(path))
