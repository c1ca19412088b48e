"""Splits conditions into clauses, so that an old and a new one can be compared."""

import ast
import math
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from itertools import product
from typing import Any

from porter.checks.analysis.spelling import literal, plain
from porter.rewrite.analysis.scopes import called
from porter.rewrite.tables.guards import ELSEWHERE

# Alternatives, of which one must hold. An empty clause never holds.
Clause = frozenset[tuple[str, bool]]
NEVER: Clause = frozenset()

_MOST_CLAUSES = 32
_TRUE_ON_AN_NPU = re.compile(
    r"(npu_support\.)?(test|has|run)_[gn]pu|torch\.(npu|accelerator)\.is_available\(\)"
    r"|torch\.distributed\.is_hccl_available\(\)|hasattr\(torch, 'npu'\)"
)
_SANITIZERS = {"TEST_WITH_ASAN", "TEST_WITH_TSAN", "TEST_WITH_UBSAN"}
_OPPOSITES: dict[type, type] = {ast.NotEq: ast.Eq, ast.IsNot: ast.Is, ast.NotIn: ast.In}
_COMPARISONS: dict[type, Callable[[Any, Any], bool]] = {
    ast.Eq: operator.eq,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


def clauses(node: ast.expr, truth: bool, flags: Mapping[str, bool | None]) -> list[Clause]:
    """What must all hold for the condition to come out as `truth`.

    `flags` has the names that the file sets, each with its value if that is known.
    """
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        return clauses(node.operand, not truth, flags)
    node = _spelled_out(node)
    if isinstance(node, ast.BoolOp):
        parts = [clauses(value, truth, flags) for value in node.values]
        if isinstance(node.op, ast.And) == truth:
            return [clause for part in parts for clause in part]
        if math.prod(map(len, parts)) <= _MOST_CLAUSES:
            joined = (NEVER.union(*choice) for choice in product(*parts))
            return [each for each in joined if len(dict(each)) == len(each)]  # not `a or not a`
    if isinstance(node, ast.Compare) and type(node.ops[0]) in _OPPOSITES and len(node.ops) == 1:
        opposite = ast.Compare(node.left, [_OPPOSITES[type(node.ops[0])]()], node.comparators)
        return clauses(opposite, not truth, flags)
    value = _value(node, flags)
    if value is None:
        return [frozenset({(plain(node), truth)})]
    return [] if value == truth else [NEVER]


def always(node: ast.expr, truth: bool) -> bool:
    """Whether the condition comes out as `truth` whatever the test computes."""
    return not clauses(node, truth, {})


def follows(clause: Clause, known: list[Clause]) -> bool:
    return any(each <= clause for each in known)


def terms(node: ast.expr, truth: bool) -> Iterator[tuple[ast.expr, bool]]:
    """The simple conditions in a compound one, each with the value that helps it to be `truth`."""
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        yield from terms(node.operand, not truth)
    elif isinstance(node, ast.BoolOp):
        for value in node.values:
            yield from terms(value, truth)
    else:
        yield node, truth


def _spelled_out(node: ast.expr) -> ast.expr:
    """`x == a or x == b` for `x in (a, b)`."""
    if isinstance(node, ast.Compare) and [*map(type, node.ops)] == [ast.In]:
        choices = node.comparators[0]
        if isinstance(choices, ast.Tuple | ast.List | ast.Set):
            each = (ast.Compare(node.left, [ast.Eq()], [choice]) for choice in choices.elts)
            return ast.BoolOp(ast.Or(), list(each))
    return node


def _value(node: ast.expr, flags: Mapping[str, bool | None]) -> bool | None:
    if isinstance(node, ast.Name) and node.id in flags:
        return flags[node.id]
    if isinstance(node, ast.Tuple | ast.List) and node.elts:
        return None if isinstance(node.elts[0], ast.Starred) else True
    if not isinstance(value := literal(node), ast.AST):
        return bool(value)
    if isinstance(node, ast.Compare) and len(node.ops) == 1:
        sides = literal(node.left), literal(node.comparators[0])
        compare = _COMPARISONS.get(type(node.ops[0]))
        if compare and all(isinstance(side, int | float) for side in sides):
            return compare(*sides)
    if called(node) in ELSEWHERE or called(node) in _SANITIZERS:
        return False
    return True if _TRUE_ON_AN_NPU.fullmatch(plain(node)) else None
