"""Splits conditions into clauses, so that an old and a new one can be compared."""

import ast
import math
from collections.abc import Iterator
from itertools import product

from porter.analysis.conditions import Conditions
from porter.checks.edits.spelling import plain
from porter.syntax.source import Source

# Alternatives, of which one must hold. An empty clause never holds.
Clause = frozenset[tuple[str, bool]]
NEVER: Clause = frozenset()

_MOST_CLAUSES = 32
_IN_NO_FILE = Conditions(Source(b""))
_OPPOSITES: dict[type, type] = {ast.NotEq: ast.Eq, ast.IsNot: ast.Is, ast.NotIn: ast.In}


def clauses(node: ast.expr, truth: bool, conditions: Conditions = _IN_NO_FILE) -> list[Clause]:
    """What must all hold for the condition to come out as `truth`."""
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        return clauses(node.operand, not truth, conditions)
    node = _spelled_out(node)
    if isinstance(node, ast.BoolOp):
        parts = [clauses(value, truth, conditions) for value in node.values]
        if isinstance(node.op, ast.And) == truth:
            return [clause for part in parts for clause in part]
        if math.prod(map(len, parts)) <= _MOST_CLAUSES:
            joined = (NEVER.union(*choice) for choice in product(*parts))
            return [each for each in joined if len(dict(each)) == len(each)]  # not `a or not a`
    if isinstance(node, ast.Compare) and type(node.ops[0]) in _OPPOSITES and len(node.ops) == 1:
        opposite = ast.Compare(node.left, [_OPPOSITES[type(node.ops[0])]()], node.comparators)
        return clauses(opposite, not truth, conditions)
    value = conditions.truth(node)
    if value is None:
        return [frozenset({(plain(node), truth)})]
    return [] if value == truth else [NEVER]


def always(node: ast.expr, truth: bool) -> bool:
    """Whether the condition comes out as `truth` whatever the test computes."""
    return not clauses(node, truth)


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
