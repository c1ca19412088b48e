"""The statements that a function runs on its way to one of its lines, and the names they use."""

import ast
import copy
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, Literal, NamedTuple

from porter.analysis.scopes import COMPREHENSIONS, Scopes, called
from porter.syntax.nodes import Definition, Function, blocks, statements

Use = tuple[str, str]  # a name, and the attribute that is taken from it or ""


class Step(NamedTuple):
    # `context` and `loop` are the heads of blocks that hold all later steps. A condition inside
    # a loop counts as a part of the loop.
    kind: Literal["assignment", "check", "other", "context", "loop"]
    node: Any
    uses: frozenset[Use]
    binds: frozenset[str]

    @property
    def reads(self) -> set[str]:
        return {name for name, _ in self.uses}


def steps_to(source: str, line: int) -> list[Step]:
    """The last step is the statement at the line. None of them needs a function around it."""
    *outer, last = _path_to(source, line)
    start = max(depth for depth, node in enumerate(outer) if isinstance(node, Function))
    steps: list[Step] = []
    for node, inner in zip(outer[start:], [*outer[start + 1 :], last], strict=True):
        block = next(block for block in blocks(node) if inner in block)
        in_loop = any(step.kind == "loop" for step in steps)
        if isinstance(node, ast.With):
            steps.append(_step(_head(node), "context"))
        elif isinstance(node, ast.For | ast.While) and block is node.body:
            steps.append(_step(_head(node), "loop"))
        elif isinstance(node, ast.If) and in_loop:
            condition = node.test if block is node.body else ast.UnaryOp(ast.Not(), node.test)
            steps.append(_step(ast.If(condition, [], []), "loop"))
        steps += [_step(each) for each in block[: block.index(inner)] if not _is_left_out(each)]
    if isinstance(last, ast.Return) and last.value:
        last = ast.Expr(last.value)
    return [*steps, _step(last)]


def definition(source: str) -> Step:
    """A function or a class, from its own lines, without its docstring."""
    # Removing the indentation would also change the text of its strings.
    is_indented = source[:1].isspace()
    node: Any = ast.parse(f"if True:\n{source}" if is_indented else source).body[0]
    node = node.body[0] if is_indented else node
    if ast.get_docstring(node) and len(node.body) > 1:
        del node.body[0]
    return _step(node)


def as_source(steps: Sequence[Step]) -> str:
    module = ast.Module([], [])
    block = module.body
    for step in steps:
        block.append(node := _ForModule().visit(copy.deepcopy(step.node)))
        if step.kind in ("context", "loop"):
            block = node.body
    return ast.unparse(ast.fix_missing_locations(module)).strip()


class _ForModule(ast.NodeTransformer):
    """The variables of the function become globals."""

    def visit_Nonlocal(self, node: ast.Nonlocal) -> ast.Global:
        return ast.Global(node.names)


@cache
def _parse(source: str) -> ast.Module:
    return ast.parse(source)


def _path_to(source: str, line: int) -> list[Any]:
    path: list[Any] = [_parse(source)]
    while True:
        inner = (each for block in blocks(path[-1]) for each in block)
        found = [each for each in inner if each.lineno <= line <= (each.end_lineno or 0)]
        if not found:
            return path
        path.append(found[-1])


def _head(node: Any) -> Any:
    head = copy.copy(node)
    head.body, head.orelse = [], []
    return head


def _is_left_out(node: ast.stmt) -> bool:
    """A docstring, or what only a function can hold. No `return` was taken on the way."""
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant | ast.Yield):
        return True
    return any(isinstance(each, ast.Return | ast.Nonlocal) for each in statements([node]))


def _step(node: Any, kind: Literal["context", "loop"] | None = None) -> Step:
    scopes = Scopes()
    binds = set(scopes.table(ast.Module([node], [])))
    uses = set(_uses(node, scopes, frozenset()))
    if next(blocks(node), None):  # such as the variable of a loop, which is read inside it
        uses = {use for use in uses if use[0] not in binds}
    return Step(kind or _kind(node), node, frozenset(uses), frozenset(binds))


def _kind(node: ast.stmt) -> Literal["assignment", "check", "other"]:
    match node:
        case ast.Assert():
            return "check"
        case ast.Expr(call) | ast.With([ast.withitem(call)]) if called(call).startswith("assert"):
            return "check"
        case ast.Assign([ast.Name() | ast.Tuple()]) | ast.Import() | ast.ImportFrom():
            return "assignment"
    return "assignment" if isinstance(node, Definition) else "other"


def _uses(node: Any, scopes: Scopes, own: frozenset[str]) -> Iterator[Use]:
    """`self` always counts, because a method needs the attributes that it takes from it."""
    if isinstance(node, (Definition, ast.Lambda, *COMPREHENSIONS)):
        own |= scopes.table(node).keys() - {"self"}
    match node:
        case ast.Attribute(ast.Name(name), attribute, ast.Load()) if name not in own:
            yield name, attribute
            return
        case ast.Name(name, ast.Load() | ast.Del()) | ast.AugAssign(ast.Name(name)):
            if name not in own:
                yield name, ""
    for child in ast.iter_child_nodes(node):
        yield from _uses(child, scopes, own)
