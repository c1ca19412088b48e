"""Tells whether an assertion cannot fail, whatever the code under test does."""

import ast
import math
import re
from collections.abc import Iterator

from porter.analysis.scopes import called
from porter.checks.edits import vocabulary
from porter.checks.edits.cases import is_empty
from porter.checks.edits.checkpoints import Checkpoint
from porter.checks.edits.clauses import always
from porter.checks.edits.module import CodeUnit
from porter.checks.edits.spelling import literal, original

ALWAYS_HOLDS = "its condition always holds"
# What is asked of a tensor without reading its values.
DESCRIPTIONS = {"shape", "size", "dtype", "device", "ndim", "dim", "numel", "len", "type"}
DESCRIPTIONS |= {"is_npu", "is_cuda", "isfinite", "isnan", "layout", "stride"}
# From these values on, a tolerance lets nearly any result pass.
_TOLERANCES = dict.fromkeys(["rtol", "rel_tol", "rel"], 1)
_TOLERANCES |= dict.fromkeys(["atol", "abs_tol", "prec", "precision", "delta", "tol"], 100)
_OF_TRUTH = {"assertTrue": True, "assert_": True, "assertFalse": False}
_COMPARES = re.compile(r"(?i)(?!.*not).*(equal|close|same|compare).*|assertIs")
_EQUALITIES = (ast.Eq, ast.Is, ast.LtE, ast.GtE)
_NOTHING = re.compile(r".*(\[:0\]| \* 0)|0 \* .*")
_MOST_STEPS = 4


def is_boundless(name: str | None, value: ast.expr, unit: CodeUnit) -> bool:
    """Whether this is a tolerance that lets nearly any result pass."""
    if name == "places":
        return _number(unit.value_of(value)) < 0
    return name in _TOLERANCES and _number(unit.value_of(value)) >= _TOLERANCES[name]


def _number(node: ast.expr) -> float:
    """NaN, which is neither large nor small, for what is not plainly a number."""
    if re.fullmatch(r".*(\binf\b|info\(.*\)\.max|maxsize|float_info\.max).*", ast.unparse(node)):
        return math.inf
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult | ast.Pow):
        left, right = _number(node.left), _number(node.right)
        if isinstance(node.op, ast.Mult):
            return left * right
        return min(left, 1e9) ** max(min(right, 30), -30) if left >= 1 else math.nan
    value = literal(node)
    return max(min(value, 1e30), -1e30) if type(value) in (int, float) else math.nan


def why_hollow(checkpoint: Checkpoint, unit: CodeUnit) -> str:
    """Why an assertion cannot fail; empty if it can."""
    node, name = checkpoint.node, checkpoint.name
    if checkpoint.kind not in ("assertion", "helper"):
        return ""
    if (asserted := condition(node)) and _always_holds(*asserted):
        return ALWAYS_HOLDS
    for compared in filter(None, map(sides, (node, *checkpoint.calls))):
        if why := _why_equal(*compared, unit, checkpoint.line):
            return why
    if not isinstance(node, ast.Call):
        return ""
    if name in ("assertIn", "assertRegex") and "" in map(literal, node.args[:2]):
        return "every text holds the empty one"
    if vocabulary.EXPECTS_ERROR.fullmatch(name):
        if any(isinstance(each, ast.Raise) for each in checkpoint.body):
            return "its block raises the error itself"
        if not checkpoint.body and len(node.args) <= 1 + ("Regex" in name):
            return "it has no code to run"
    return ""


def condition(node: ast.AST) -> tuple[ast.expr, bool] | None:
    """What an assertion of truth tests, and the value that it wants."""
    if isinstance(node, ast.Assert):
        return node.test, True
    if isinstance(node, ast.Call) and node.args and called(node) in _OF_TRUTH:
        return node.args[0], _OF_TRUTH[called(node)]
    return None


def sides(node: ast.AST) -> tuple[ast.expr, ast.expr] | None:
    """The two values that an assertion takes to be the same."""
    if asserted := condition(node):
        node = asserted[0]
        while isinstance(node, ast.Call) and called(node) == "all":
            node = node.args[0] if node.args else getattr(node.func, "value", ast.Pass())
    if isinstance(node, ast.Compare) and isinstance(node.ops[0], _EQUALITIES):
        return node.left, node.comparators[0]
    if not isinstance(node, ast.Call) or not _COMPARES.fullmatch(called(node)):
        return None
    operands = [*node.args, *(each.value for each in node.keywords)]
    if asserted and len(node.args) == 1 and isinstance(node.func, ast.Attribute):
        operands.insert(0, node.func.value)  # `a.equal(b)`
    return (operands[0], operands[1]) if len(operands) > 1 else None


def _always_holds(test: ast.expr, truth: bool) -> bool:
    is_method = isinstance(test, ast.Attribute) and test.attr in ("all", "any", "item")
    if is_method or isinstance(test, ast.Lambda | ast.GeneratorExp | ast.JoinedStr):
        return truth
    if isinstance(test, ast.Call) and isinstance(test.func, ast.Name) and len(test.args) == 1:
        items = test.args[0]
        if test.func.id == "any" and isinstance(items, ast.List | ast.Tuple):
            return always(ast.BoolOp(ast.Or(), items.elts), truth)
        if test.func.id == "all":
            sources = [loop.iter for loop in getattr(items, "generators", ())]
            return truth and any(map(is_empty, [items, *sources]))
    return always(test, truth)


def _why_equal(left: ast.expr, right: ast.expr, unit: CodeUnit, line: int) -> str:
    first, second = (_meanings(side, unit, line) for side in (left, right))
    if first & second:
        return "it compares a value with itself"
    if all(any(map(_NOTHING.fullmatch, side)) for side in (first, second)):
        return "it compares nothing"
    if "ANY" in (called(left), called(right)):
        return "`ANY` is equal to anything"
    names = [side.id for side in map(original, (left, right)) if isinstance(side, ast.Name)]
    for name, other in zip(names, names[::-1], strict=True):
        inputs = _last_inputs(name, unit, line)
        if other in inputs and name not in inputs:
            return f"`{name}` is made from `{other}`"
    return ""


def _meanings(node: ast.expr, unit: CodeUnit, line: int, depth: int = 0) -> set[str]:
    """The expression, and each other one that it may be a mere copy of."""
    node = original(node)
    found = {ast.unparse(node)}
    if isinstance(node, ast.IfExp):
        branches = node.body, node.orelse
        return found.union(*(_meanings(part, unit, line, depth) for part in branches))
    if isinstance(node, ast.Name) and depth < _MOST_STEPS:
        earlier = [each for each in unit.values.get(node.id, ()) if each.node.lineno < line]
        if earlier and earlier[-1].how == "set" and earlier[-1].value:
            copied = _meanings(earlier[-1].value, unit, earlier[-1].node.lineno, depth + 1)
            # Two calls that are written alike may give different results.
            found |= {text for text in copied if "(" not in text}
    return found


def _last_inputs(name: str, unit: CodeUnit, line: int) -> set[str]:
    """The variables whose values went into the last assignment to a name, or to a part of it."""
    earlier = [each for each in unit.stores.get(name, ()) if each.node.lineno < line]
    if not earlier or not isinstance(earlier[-1].node, ast.Assign):
        return set()
    return set(
        _values_read(earlier[-1].value if earlier[-1].how == "set" else earlier[-1].node.value)
    )


def _values_read(node: ast.AST | None) -> Iterator[str]:
    if isinstance(node, ast.Name):
        yield node.id
    elif node and called(node) not in DESCRIPTIONS:
        is_like = isinstance(node, ast.Call) and re.fullmatch(r"\w+_(like|as)|to", called(node))
        for part in (
            [node.func] if isinstance(node, ast.Call) and is_like else ast.iter_child_nodes(node)
        ):
            yield from _values_read(part)
