"""What an expression may stand for, through imports, assignments and annotations."""

import ast
from collections.abc import Iterator
from typing import Any

from porter.analysis.call_graph import CallGraph
from porter.analysis.mentions import mentions, whole_words
from porter.analysis.scopes import Path, called, dotted

Name = tuple[str, ...]  # the parts of a dotted name
CALLED = "()"  # a part of a name: what comes before it was called
UNKNOWN = "?"  # the first part of a name that is taken from a value of unknown type
DEVICE_MODULE = ("torch", "get_device_module", CALLED)  # `torch.cuda`, on a CUDA machine

_MOST_STEPS = 12  # assignments that are followed for one expression
_Value = tuple[ast.AST, Path]


class Values:
    def __init__(self, graph: CallGraph) -> None:
        self.source, self.scopes = graph.source, graph.scopes
        self._attributes: dict[str, list[_Value]] = {}

    def meanings(self, node: ast.AST, path: Path) -> Iterator[Name]:
        """`torch.cuda.Stream().query` for `lane.query`. The path leads to the node, or near it."""
        waiting: list[tuple[Any, Path, Name]] = [(node, path, ())]
        for step, (node, path, rest) in enumerate(waiting):  # it grows
            root, rest = self._split(node, rest)
            if isinstance(root, ast.Name) and (origin := self.scopes.origin(root.id, path)):
                yield (*origin.strip(".").split("."), *rest)
            elif rest and step < _MOST_STEPS and (values := self._given(root, path)):
                waiting += [(value, place, rest) for value, place in values]
            elif isinstance(root, ast.Name | ast.Attribute):
                stars = self.scopes.table(path[0]).get("*", ())
                modules = [(), *(each.imported.strip(".*").split(".") for each in stars)]
                yield from ((*module, *dotted(root), *rest) for module in modules)
            else:
                yield (*(DEVICE_MODULE if isinstance(root, ast.Call) else [UNKNOWN]), *rest)

    def _split(self, node: ast.AST, rest: Name) -> tuple[ast.AST, Name]:
        """Where a chain starts, as at `x`, `self.x` or `getattr(torch, device)`, and its rest."""
        while True:
            match node:
                case ast.Attribute(ast.Name("self" | "cls")) if rest:
                    return node, rest
                case ast.Call(ast.Name("getattr"), [ast.Name("torch"), _]):
                    return node, rest
                case ast.Attribute(value, member):
                    node, rest = value, (member, *rest)
                case ast.Call(function):
                    node, rest = function, (CALLED, *rest)
                case _:
                    return node, rest

    def _given(self, variable: ast.AST, path: Path) -> list[_Value]:
        """What a function last gave its variable. For any other, all that the file gives it."""
        if isinstance(variable, ast.Attribute):
            return self._given_to_attribute(variable.attr)
        name = getattr(variable, "id", "")
        if not (scope := self.scopes.binder(name, path)):
            return []
        statements = [each.statement for each in self.scopes.table(scope)[name]]
        if scope is not path[0]:
            # An inner function may read a variable that is set further down.
            earlier = [each for each in statements if each.lineno < path[-1].lineno]
            statements = earlier[-1:] or statements[:1]
        outer = path[: path.index(scope) + 1]
        return [(value, [*outer, each]) for each in statements for value in _stored(each, name)]

    def _given_to_attribute(self, name: str) -> list[_Value]:
        if name not in self._attributes:
            found = self._attributes[name] = []
            for _, _, path, _ in mentions(self.source, whole_words({name}, self.source.code)):
                is_stored = isinstance(getattr(path[-1], "ctx", None), ast.Store)
                if is_stored and (
                    dotted(path[-1])[0] in ("self", "cls") or isinstance(path[-3], ast.ClassDef)
                ):
                    found += [(value, path[:-1]) for value in _stored(path[-2], name)]
        return self._attributes[name]


def _stored(statement: Any, name: str) -> Iterator[ast.AST]:
    """The value that `x = ...`, `with ... as x` or an annotation gives a name."""
    match statement:
        case ast.Assign(targets, value) if name in map(called, targets):
            yield value
        case ast.AnnAssign(value=ast.expr() as value):
            yield value
        case ast.AnnAssign(annotation=kind) | ast.arg(annotation=ast.expr() as kind):
            yield ast.Call(kind, [], [])
        case ast.With(items):
            yield from (i.context_expr for i in items if called(i.optional_vars or i) == name)
