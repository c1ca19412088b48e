"""What a file's conditions come to on an NPU, as far as can be told without running them."""

import ast
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from porter.cuda_words import respell
from porter.rewrite.analysis.roles import SKIP_IF
from porter.rewrite.analysis.scopes import Scopes, called, dotted
from porter.rewrite.model import Effect
from porter.rewrite.tables import guards
from porter.syntax.source import Source

_SKIPS = re.compile(rb"skipTest\(|SkipTest\b|pytest\.skip\(|TEST_SKIPS")
_DROPS = re.compile(rb"\bNoTest\b|\bexit\(")
_DEFINES = re.compile(rb"\bdef test|\bclass \w*Test|\b(?:run|copy|instantiate_\w+)_tests\(")
# Before porting and after.
_HOLDING = {*guards.TWINS, *guards.TWINS.values(), *guards.ACCELERATOR_CALLS}
_HOLDING |= set(map(respell, guards.ACCELERATOR_CALLS))
_CONDITIONS = (ast.BoolOp, ast.UnaryOp, ast.Call, ast.Compare, ast.Attribute, ast.Name)


class Conditions:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.scopes = Scopes()
        self._given: dict[ast.AST, bool] = {}

    def truth(self, node: ast.AST, depth: int = 0) -> bool | None:
        """None if it depends on more than the device."""
        if node in self._given:
            return self._given[node]
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            value = self.truth(node.operand, depth)
            return None if value is None else not value
        if isinstance(node, ast.BoolOp):
            values = {self.truth(value, depth) for value in node.values}
            decisive = isinstance(node.op, ast.Or)
            return decisive if decisive in values else None if None in values else not decisive
        if isinstance(node, ast.Compare) and len(node.ops) == 1:
            other, operator = node.comparators[0], node.ops[0]
            version = guards.VERSIONS.get(".".join(dotted(getattr(node.left, "func", node))))
            if version and isinstance(operator, ast.GtE) and isinstance(other, ast.Tuple):
                floor = tuple(getattr(each, "value", None) for each in other.elts)
                return version >= floor if {*map(type, floor)} == {int} else None
            if self.truth(node.left, depth) is not False or not isinstance(other, ast.Constant):
                return None
            if other.value is None:
                return isinstance(operator, ast.Is | ast.Eq)
            return isinstance(operator, ast.Lt | ast.LtE | ast.NotEq)
        parts = dotted(node.func if isinstance(node, ast.Call) else node)
        name, last = ".".join(parts), parts[-1]
        if last in guards.FEATURES or last in guards.ELSEWHERE or name in guards.FEATURES:
            return False
        if last in _HOLDING or name in _HOLDING:
            return True
        return self._flag(name, depth) if isinstance(node, ast.Name) else None

    def _flag(self, name: str, depth: int) -> bool | None:
        """A flag that the module sets once."""
        bindings = self.scopes.table(self.source.tree).get(name, ())
        if depth < 3 and len(bindings) == 1 and isinstance(bindings[0].statement, ast.Assign):
            return self.truth(bindings[0].statement.value, depth + 1)
        return None

    def is_dead(self, path: Sequence[Any]) -> bool:
        """Whether the end of the path lies in a branch that an NPU does not take."""
        for node, child in pairwise(path):
            if isinstance(node, ast.If | ast.IfExp) and child is not node.test:
                in_body = child is node.body or (isinstance(node, ast.If) and child in node.body)
                if self.truth(node.test) is (not in_body):
                    return True
            elif isinstance(node, ast.BoolOp):
                before = node.values[: node.values.index(child)]
                if any(self.truth(value) is isinstance(node.op, ast.Or) for value in before):
                    return True
        return False

    def skips(self, decorator: ast.AST) -> bool:
        """Whether a decorator is sure to skip."""
        name, arguments = called(decorator), getattr(decorator, "args", ())
        if arguments and (name == "skipUnless" or SKIP_IF.match(name)):
            return self.truth(arguments[0]) is (name != "skipUnless")
        requires_cuda = name.startswith("requires_") and name in guards.FEATURES
        return requires_cuda or name in ("skip", "skip_npu")

    def effect(self, path: Sequence[Any]) -> Effect:
        """What the CUDA-only guard at the end of the path does to the tests around it."""
        depth = len(path) - 1
        while isinstance(path[depth - 1], _CONDITIONS):
            depth -= 1
        if any(map(self.skips, path[depth:])):
            return "skips"
        statement = path[depth - 1]
        value = self.truth(path[depth]) if isinstance(statement, ast.If) else None
        if value is None:
            return ""
        taken, left = (statement.body, statement.orelse)[:: 1 if value else -1]
        if _SKIPS.search(self._code(taken)):
            return "skips"
        function = path[depth - 2]
        in_test = getattr(function, "name", "").startswith("test")
        returns = any(isinstance(each, ast.Return) and not each.value for each in taken)
        whole_test = in_test and not taken and function.body == [statement]
        if _DROPS.search(self._code(taken)) or (in_test and returns) or whole_test:
            return "hides"
        return "hides" if _DEFINES.search(self._code(left)) and not taken else ""

    def disables_unported(self, path: Sequence[Any]) -> bool:
        """Whether the comparison with "cuda" that ends the path would keep a test from an NPU."""
        depth = max(depth for depth, node in enumerate(path) if isinstance(node, ast.Compare))
        self._given = {path[depth]: isinstance(path[depth].ops[0], ast.NotEq | ast.NotIn)}
        effect = self.effect(path[: depth + 1])
        self._given = {}
        return bool(effect)

    def _code(self, block: list[ast.stmt]) -> bytes:
        source = self.source
        return source.code[source.start(block[0]) : source.end(block[-1])] if block else b""
