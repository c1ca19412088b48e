"""Tells whether an assertion can still fail, and whether another can stand in for it."""

import ast
import re

from porter.checks.analysis import vocabulary
from porter.checks.analysis.checkpoints import Checkpoint
from porter.checks.analysis.conditions import always, terms
from porter.checks.analysis.module import CodeUnit
from porter.checks.analysis.spelling import literal, original, plain_name, variables
from porter.rewrite.analysis.scopes import called

ALWAYS_HOLDS = "its condition always holds"
# From these values on, a tolerance lets nearly any result pass.
_TOLERANCES = dict.fromkeys(["rtol", "rel_tol", "rel"], 1)
_TOLERANCES |= dict.fromkeys(["atol", "abs_tol", "prec", "precision", "delta", "tol"], 100)
_OF_TRUTH = {"assertTrue": True, "assert_": True, "assertFalse": False}
_COMPARES = re.compile(r"(?i).*(equal|close|same|compare).*|assertIs")
_OF_KIND = {"assertIsNotNone", "assertIsInstance", "isinstance", "is_tensor", "callable", "hasattr"}
_DESCRIPTIONS = {"shape", "size", "dtype", "device", "ndim", "dim", "numel", "len", "type"}
_DESCRIPTIONS |= {"is_npu", "is_cuda", "isfinite", "isnan"}


def is_boundless(name: str | None, value: ast.expr | None) -> bool:
    """Whether this is a tolerance that lets nearly any result pass."""
    if name not in _TOLERANCES or value is None:
        return False
    numbers = (literal(each) for each in ast.walk(value) if isinstance(each, ast.Constant))
    if any(type(number) in (int, float) and number >= _TOLERANCES[name] for number in numbers):
        return not variables(value) and not isinstance(getattr(value, "op", None), ast.Div)
    return bool(re.search(r"\binf\b|finfo\(.*\)\.max", ast.unparse(value)))


def why_hollow(checkpoint: Checkpoint, unit: CodeUnit) -> str:
    """Why an assertion cannot fail; empty if it can."""
    node, name = checkpoint.node, checkpoint.name
    if checkpoint.kind not in ("assertion", "helper"):
        return ""
    if (condition := _condition(node)) and _always_holds(*condition):
        return ALWAYS_HOLDS
    for call in (node, *checkpoint.calls):
        sides = _sides(call)
        if sides and _is_same(*sides, unit, checkpoint.line):
            return "it compares a value with itself"
        if sides and all(map(_is_empty_slice, sides)):
            return "it compares nothing"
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


def _always_holds(test: ast.expr, truth: bool) -> bool:
    is_method = isinstance(test, ast.Attribute) and test.attr in ("all", "any", "item")
    return (
        truth
        if is_method or isinstance(test, ast.Lambda | ast.GeneratorExp)
        else always(test, truth)
    )


def why_weaker(old: Checkpoint, new: Checkpoint, before: CodeUnit, after: CodeUnit) -> str:
    """Why `new` does not do the work of `old`; empty if it may."""
    if (why := why_hollow(new, after)) and not why_hollow(old, before):
        return why
    if old.text == new.text and not old.body:
        return ""
    if "helper" in (old.kind, new.kind) and not _may_replace_by_name(old, new, after):
        return "another function is called in its place"
    was_error, is_error = (vocabulary.EXPECTS_ERROR.fullmatch(each.name) for each in (old, new))
    if is_error and not was_error:
        return "an error is expected in its place"
    if is_error and _takes_any_error(new.node) and not _takes_any_error(old.node):
        return "it takes any error"
    if is_error:
        return ""
    if _only_describes(new.node) and not _only_describes(old.node):
        return "no values are compared in its place"
    if _has_new_way_out(old, new):
        return "it has a new alternative that does not depend on the result"
    return (
        ""
        if _has_subject_of(old, new, before, after)
        else "what is asserted in its place is different"
    )


def _may_replace_by_name(old: Checkpoint, new: Checkpoint, after: CodeUnit) -> bool:
    """A helper gives way to itself or to assertions. Only what is known stands for an assertion."""
    if plain_name(old.name) == plain_name(new.name) or new.kind == "assertion":
        return True
    return old.kind == "assertion" and new.name in after.module.functions


def _has_subject_of(old: Checkpoint, new: Checkpoint, before: CodeUnit, after: CodeUnit) -> bool:
    """Whether the new assertion still reads the data of the old one, or new data made from it."""
    reads, results = set(_data(new)), set()
    for binding in reversed(after.bindings):
        name = plain_name(binding.name)
        if binding.value and name in reads and name not in before.names:
            reads |= variables(binding.value)
        if binding.value and any(isinstance(each, ast.Call) for each in ast.walk(binding.value)):
            results.add(name)
    wanted = _data(old) & after.names  # the others were renamed or inlined
    if not wanted:
        return bool(reads or not _data(old))
    if plain_name(old.name) != plain_name(new.name):
        return wanted <= reads
    return bool((wanted & results or wanted) & reads)


def _data(checkpoint: Checkpoint) -> frozenset[str]:
    """The variables that decide whether it fails. Those of its message do not."""
    if condition := _condition(checkpoint.node):
        parts = [condition[0], *checkpoint.calls]
    elif isinstance(checkpoint.node, ast.Call):
        keywords = (each for each in checkpoint.node.keywords if each.arg != "msg")
        owner = getattr(checkpoint.node.func, "value", ast.Pass())
        parts = [owner, *checkpoint.node.args, *keywords, *checkpoint.calls, *checkpoint.body]
    else:
        parts = []
    return frozenset().union(*map(variables, parts))


def _condition(node: ast.AST) -> tuple[ast.expr, bool] | None:
    if isinstance(node, ast.Assert):
        return node.test, True
    if isinstance(node, ast.Call) and node.args and called(node) in _OF_TRUTH:
        return node.args[0], _OF_TRUTH[called(node)]
    return None


def _sides(node: ast.AST) -> tuple[ast.expr, ast.expr] | None:
    """The two values that an assertion takes to be the same."""
    if condition := _condition(node):
        node = condition[0]
        while isinstance(node, ast.Call) and called(node) == "all":
            node = node.args[0] if node.args else getattr(node.func, "value", ast.Pass())
    if isinstance(node, ast.Compare) and isinstance(
        node.ops[0], ast.Eq | ast.Is | ast.LtE | ast.GtE
    ):
        return node.left, node.comparators[0]
    if not isinstance(node, ast.Call) or "Not" in called(node):
        return None
    operands = [*node.args, *(each.value for each in node.keywords)]
    if condition and len(node.args) == 1 and isinstance(node.func, ast.Attribute):
        operands.insert(0, node.func.value)  # `a.equal(b)`
    return (
        (operands[0], operands[1])
        if len(operands) > 1 and _COMPARES.fullmatch(called(node))
        else None
    )


def _is_same(left: ast.expr, right: ast.expr, unit: CodeUnit, line: int) -> bool:
    first, second = (_meanings(side, unit, line) for side in (left, right))
    return bool(first & second)


def _meanings(node: ast.expr, unit: CodeUnit, line: int, depth: int = 0) -> set[str]:
    """The expression, and each other one that it may be a mere copy of."""
    node = original(node)
    found = {ast.unparse(node)}
    if isinstance(node, ast.IfExp):
        return found.union(
            *(_meanings(part, unit, line, depth) for part in (node.body, node.orelse))
        )
    if isinstance(node, ast.Name) and depth < 4:
        earlier = [each for each in unit.values.get(node.id, ()) if each.node.lineno < line]
        if earlier and earlier[-1].how == "set" and earlier[-1].value:
            copied = _meanings(earlier[-1].value, unit, earlier[-1].node.lineno, depth + 1)
            # Two calls that are written alike may give different results.
            found |= {text for text in copied if "(" not in text}
    return found


def _is_empty_slice(node: ast.expr) -> bool:
    part = getattr(node, "slice", None)
    return isinstance(part, ast.Slice) and literal(part.upper) == 0


def _takes_any_error(node: ast.Call) -> bool:
    errors = (called(each) for argument in node.args[:1] for each in ast.walk(argument))
    return not {"Exception", "BaseException"}.isdisjoint(errors) and "Regex" not in called(node)


def _only_describes(node: ast.AST) -> bool:
    """Whether an assertion is about a value's type or shape, and not about the value."""
    if called(node) in _OF_KIND:
        return True
    if sides := _sides(node):
        return any(called(side) in _DESCRIPTIONS for side in sides)
    if not (condition := _condition(node)):
        return False
    test = condition[0]
    if isinstance(test, ast.Compare):
        return literal(test.comparators[0]) is None or called(test.left) in _DESCRIPTIONS
    return called(test) in _OF_KIND | _DESCRIPTIONS


def _has_new_way_out(old: Checkpoint, new: Checkpoint) -> bool:
    """As in `assertTrue(ok or on_npu)`."""
    if not (condition := _condition(new.node)):
        return False
    test, truth = condition
    if isinstance(test, ast.IfExp):
        return always(test.body, truth) or always(test.orelse, truth)
    if not isinstance(test, ast.BoolOp) or isinstance(test.op, ast.Or) != truth:
        return False
    return any(not variables(term) & _data(old) for term, _ in terms(test, truth)) and not any(
        isinstance(each, ast.BoolOp) and len(each.values) >= len(test.values)
        for each in ast.walk(old.node)
    )
