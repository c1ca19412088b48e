"""What is lost when an NPU takes another branch than a GPU does."""

import ast
import re
from collections.abc import Iterable

from porter.analysis import skips
from porter.analysis.conditions import GPUS, Conditions
from porter.analysis.data_flow import DataFlow
from porter.analysis.scopes import Path, called, enclosing
from porter.rewrite.hidden_code import blocks
from porter.rewrite.hidden_code.blocks import Block
from porter.rewrite.hidden_code.decisions import (
    CALLED,
    COLLECTED,
    EXPORTED,
    LOOPED,
    Consequences,
    Decision,
    Step,
    ValueKind,
)
from porter.syntax.nodes import Definition, Function

_HOOK = re.compile(r"load_tests|pytest_\w+")
_MOST_STATEMENTS = 200  # that are read to see whether a lost block is harmless
_ERRORS = re.compile(r"^$|\b\w*(?:Exception|Error)\b")


class Branches:
    """Each method takes the path to a condition whose value differs between the machines."""

    def __init__(self, flow: DataFlow, conditions: Conditions, *, is_helper: bool) -> None:
        self.flow, self.conditions, self.source = flow, conditions, flow.source
        self.is_helper = is_helper

    def of_statement(self, path: Path) -> Consequences:
        """An `if` or a `while`."""
        statement, sides = path[-2], self._lost_sides(path)
        for side in sides:
            both = statement.body, statement.orelse
            lost, taken = both if side else reversed(both)
            yield from self._diverted(path, lost, taken, is_sure=len(sides) == 1)

    def of_expression(self, path: Path) -> Consequences:
        """`a if condition else b`."""
        choice = path[-2]
        for side in self._lost_sides(path):
            lost, taken = (choice.body, choice.orelse) if side else (choice.orelse, choice.body)
            if skips.is_mark(taken) or skips.is_mark(lost):
                continue
            if blocks.names_a_library(lost, self.source):
                continue
            is_call = blocks.has_call(lost) and self.is_unused(path[:-1])
            if is_call or (self._is_function(lost, path) and not self._is_function(taken, path)):
                yield Decision(path, CALLED)
            if called(taken) == "suppress":
                yield Decision(path, "whether a failure counts")
            lengths = [len(each.elts) for each in (lost, taken) if hasattr(each, "elts")]
            loses_no_item = len(lengths) == 2 and 0 < lengths[0] <= lengths[1]
            yield Step(path[:-1], ValueKind.ITEM if loses_no_item else ValueKind.CHOICE)

    def of_loop(self, path: Path) -> Consequences:
        body = path[-2].body
        if any(blocks.work(body)) or any(self._computations(path, body)):
            yield Decision(path, LOOPED)
        yield from self._changed(path, body)

    def of_failure(self, path: Path) -> Consequences:
        """The path ends at something that raises on an NPU. A `try` around it is a branch too."""
        for depth in range(len(path) - 2, 0, -1):
            node, child = path[depth], path[depth + 1]
            if isinstance(node, Function):
                return
            is_guarded = isinstance(node, ast.Try | ast.With) and child in node.body
            handler = _handler(node) if is_guarded else None
            if handler is not None:
                lost = [*node.body[node.body.index(child) + 1 :], *getattr(node, "orelse", ())]
                yield from self._diverted(path[: depth + 2], lost, handler, is_sure=True)
                return

    def is_unused(self, path: Path) -> bool:
        """Whether an expression in a function is there only for what it does."""
        if isinstance(path[-2], ast.Assign | ast.Return) and len([*enclosing(path)]) > 1:
            return all(isinstance(place[-2], ast.Expr) for place in self.flow.onward(path))
        return isinstance(path[-2], ast.Expr)

    def of_result(self, path: Path) -> Consequences:
        """The path ends in a function whose result differs. No caller may be in this file."""
        function, *outer = enclosing(path)
        if _HOOK.fullmatch(getattr(function, "name", "")):
            yield Decision(path, COLLECTED)
        elif self.is_helper and len(outer) == 1 and blocks.gives_an_answer(function):
            yield Decision(path, EXPORTED)

    def _is_function(self, node: ast.AST, path: Path) -> bool:
        """Whether a name is that of a function of this file."""
        scopes = self.conditions.scopes
        if not isinstance(node, ast.Name) or not (scope := scopes.binder(node.id, path)):
            return False
        return any(isinstance(each.statement, Function) for each in scopes.table(scope)[node.id])

    def _lost_sides(self, path: Path) -> list[bool]:
        """The truth values that the condition has on a GPU, and may not have on an NPU."""
        on_npu = self.conditions.truth(path[-1], path)
        on_gpus = {self.conditions.truth(path[-1], path, machine) for machine in GPUS}
        if on_npu is not None:
            return [] if on_gpus == {on_npu} else [not on_npu]
        return [side for side in (True, False) if side in on_gpus] or [True, False]

    def _diverted(self, path: Path, lost: Block, taken: Block, *, is_sure: bool) -> Consequences:
        """An NPU runs `taken` where a GPU runs `lost`. If not `is_sure`, it may be the reverse."""
        if blocks.announces(taken):
            return
        if blocks.removes_tests(taken) or self._redefines(path, lost, taken):
            yield Decision(path, COLLECTED)
        jump, scope = blocks.way_out(taken), next(enclosing(path))
        if jump and not blocks.way_out(lost):
            lost = [*lost, *blocks.jumped_over(jump, path[:-1])]
            if isinstance(jump, ast.Return) and not jump.value and blocks.is_test(scope) and lost:
                yield Decision(path, "whether the test returns early")
                return
        elif blocks.is_test(scope) and scope.body == [path[-2]] and not taken:
            yield Decision(path, "whether the test does anything")
        if len(lost) > _MOST_STATEMENTS:
            yield Decision(path, "whether a block runs")
            return
        if is_sure and blocks.fails_the_test(lost[:1]):
            yield Decision(path, "whether a check can fail")
        if blocks.announces(lost[:1]) or blocks.expects_an_error(lost):
            return
        if not jump and blocks.is_for_a_library(lost, self.source):
            # It may still set a flag, or an entry of a table, that other code asks about.
            yield from self._changed(path, [*filter(blocks.sets_a_flag, [*lost, *taken])])
            return
        work = [*blocks.work(lost)]
        if is_sure and not work and not any(blocks.computations(taken)):
            work = [*self._computations(path, lost)]
        if work and not blocks.does_the_same(taken, work):
            yield Decision(path, "whether a block runs")
        if not blocks.only_adds_skips(lost):
            yield from self._changed(path, [*lost, *taken])

    def _computations(self, path: Path, block: Block) -> Iterable[ast.stmt]:
        """The calls whose results are kept, where the call itself may be what is tested."""
        if blocks.is_test(next(enclosing(path))):
            return blocks.computations(block)
        found = blocks.computations(block)
        return (
            each
            for each in found
            if self.is_unused([*path[:-1], each, each.value]) or "super()" in ast.unparse(each)
        )

    def _changed(self, path: Path, block: Block) -> Consequences:
        """What a block sets or returns depends on whether it ran."""
        places: list[Path] = []
        for target in blocks.changed_targets(block):
            if blocks.is_test_switch(target):
                yield Decision(path, COLLECTED)
            places += self.flow.reads_of(target, path)
        if blocks.returns_value(block):
            places += self.flow.results(path)
            yield from self.of_result(path)
        is_global = next(enclosing(path)) is path[0]
        if self.is_helper and is_global and any(map(blocks.sets_a_flag, block)):
            yield Decision(path, EXPORTED)
        yield from (Step(place, ValueKind.CHOICE) for place in places)

    def _redefines(self, path: Path, lost: Block, taken: Block) -> bool:
        """Whether a block defines a test or a class again, and so replaces the one before."""
        names = {each.name for each in blocks.work(taken) if isinstance(each, Definition)}
        names -= {each.name for each in lost if isinstance(each, Definition)}
        table = self.conditions.scopes.table(next(enclosing(path)))
        return any(len(table.get(name, ())) > 1 for name in names)


def _handler(statement: ast.AST) -> Block | None:
    """What runs instead if the body of a `try` or a `with` raises. None if nothing catches it."""
    if any(called(item.context_expr) == "suppress" for item in getattr(statement, "items", ())):
        return []
    for handler in getattr(statement, "handlers", ()):
        if _ERRORS.search(ast.unparse(handler.type) if handler.type else ""):
            return list(handler.body)
    return None
