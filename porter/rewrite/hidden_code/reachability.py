"""Tells whether an NPU gets to a place, in a test that is not skipped anyway."""

import ast
from collections.abc import Iterable
from typing import Any

from porter.analysis.call_graph import Unit
from porter.analysis.conditions import Conditions
from porter.analysis.data_flow import DataFlow
from porter.analysis.scopes import Path
from porter.analysis.skips import is_mark
from porter.rewrite.hidden_code.blocks import announces, is_test
from porter.syntax.nodes import Definition, blocks, statements


class Reachability:
    def __init__(self, flow: DataFlow, conditions: Conditions, skipped: Iterable[Unit]) -> None:
        """`skipped` is what porter gives a skip."""
        self.flow, self.conditions = flow, conditions
        self._is_skipped = {unit.node: True for unit in skipped}
        self._is_called: dict[Unit, bool] = {}
        self._first_skips: dict[ast.stmt, int | None] = {}

    def reaches(self, path: Path) -> bool:
        for depth, node in enumerate(path[:-1]):
            if isinstance(node, Definition) and self._has_skip(node):
                return False
            if isinstance(node, ast.stmt) and self._follows_a_skip(path[: depth + 2]):
                return False
        if self.conditions.is_dead(path):
            return False
        unit = self.flow.graph.at(self.flow.source.start(path[-1]))
        if unit and self.flow.graph.is_fixture(unit):
            return not (unit.owner and _also_skips(path[-1], unit.owner.node))
        if not unit or unit.is_test or not unit.is_function:
            return True
        if unit not in self._is_called:
            self._is_called[unit] = True  # while a recursive helper is looked at
            reads = self.flow.reads_of_name(unit.name, path[: path.index(unit.node) + 1])
            users = [each for each in reads if unit.node not in each]
            self._is_called[unit] = not users or any(map(self.reaches, users))
        return self._is_called[unit]

    def _has_skip(self, definition: Any) -> bool:
        if definition not in self._is_skipped:
            decorators = definition.decorator_list
            self._is_skipped[definition] = any(map(self.conditions.skips, decorators))
        return self._is_skipped[definition]

    def _follows_a_skip(self, path: Path) -> bool:
        """Whether an `if` before the path's last statement, in its block, is sure to skip."""
        line = path[-1].lineno
        for block in blocks(path[-2]):
            if block[0].lineno <= line <= (block[-1].end_lineno or 0):
                if block[0] not in self._first_skips:
                    skips = (each for each in block if self._is_sure_to_skip(each, path))
                    self._first_skips[block[0]] = next((each.end_lineno for each in skips), None)
                return line > (self._first_skips[block[0]] or line)
        return False

    def _is_sure_to_skip(self, statement: ast.stmt, path: Path) -> bool:
        if not isinstance(statement, ast.If) or not announces(statement.body):
            return False
        return self.conditions.truth(statement.test, path) is True


def _also_skips(condition: ast.AST, owner: ast.ClassDef) -> bool:
    """Whether each test of a class has a skip that asks what a condition in its fixture asks."""
    asked = ast.unparse(condition).removeprefix("not ")

    def has_skip(node: Any) -> bool:
        return any(is_mark(each) and asked in ast.unparse(each) for each in node.decorator_list)

    tests = [each for each in statements(owner.body) if is_test(each)]
    return has_skip(owner) or (bool(tests) and all(map(has_skip, tests)))
