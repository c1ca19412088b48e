"""Tells whether one assertion can stand in for another."""

import ast
import re

from porter.analysis.scopes import called
from porter.checks.edits import vocabulary
from porter.checks.edits.checkpoints import Checkpoint
from porter.checks.edits.clauses import always, terms
from porter.checks.edits.hollow import DESCRIPTIONS, condition, sides, why_hollow
from porter.checks.edits.module import CodeUnit
from porter.checks.edits.spelling import literal, plain_name, variables

_OF_KIND = {"assertIsNotNone", "assertIsInstance", "isinstance", "is_tensor", "callable", "hasattr"}
_INEQUALITIES = re.compile(r"assert(Not\w+|IsNot|In|Greater\w*|Less\w*)")
_ASSERTERS = {"self", "cls", "super", "torch", "np", "numpy", "pytest"}


def why_weaker(old: Checkpoint, new: Checkpoint, before: CodeUnit, after: CodeUnit) -> str:
    """Why `new` does not do the work of `old`; empty if it may."""
    why, why_before = why_hollow(new, after), why_hollow(old, before)
    # A side that was made from the other one is no worse for being made in another way.
    if why and why != why_before and not (why_before and " made from " in why):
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
    if _is_looser(old, new) or not _has_subject_of(old, new, before, after):
        return "what is asserted in its place is different"
    return ""


def _is_looser(old: Checkpoint, new: Checkpoint) -> bool:
    """An equality has become some other relation, or the method is called on something else."""
    if new.name != old.name and sides(old.node) and _INEQUALITIES.fullmatch(new.name):
        return not any(isinstance(each, ast.Sub) for each in ast.walk(new.node))
    return _asserter(old) == "self" and _asserter(new) not in _ASSERTERS and not new.calls


def _asserter(checkpoint: Checkpoint) -> str:
    """The first name in `self.assertTrue(...)`. A function or an `assert` counts as `self`."""
    callee = getattr(checkpoint.node, "func", None)
    return re.split(r"\W", ast.unparse(callee))[0] if isinstance(callee, ast.Attribute) else "self"


def _may_replace_by_name(old: Checkpoint, new: Checkpoint, after: CodeUnit) -> bool:
    """A helper gives way to itself or to assertions. Only what is known stands for an assertion."""
    if plain_name(old.name) == plain_name(new.name) or new.kind == "assertion":
        return True
    return old.kind == "assertion" and new.name in after.module.functions


def _has_subject_of(old: Checkpoint, new: Checkpoint, before: CodeUnit, after: CodeUnit) -> bool:
    """Whether the new assertion still reads the data of the old one, or new data made from it."""
    reads = list(_data(new))
    for name in reads:
        if name not in before.names:
            reads += after.inputs.get(name, frozenset()).difference(reads)
    wanted = _data(old) & after.names  # the others were renamed or inlined
    if not wanted:
        return bool(reads or not _data(old))
    if plain_name(old.name) != plain_name(new.name):
        return wanted.issubset(reads)
    return not (wanted & after.results or wanted).isdisjoint(reads)


def _data(checkpoint: Checkpoint) -> frozenset[str]:
    """The variables that decide whether it fails. Those of its message do not."""
    if asserted := condition(checkpoint.node):
        parts = [asserted[0], *checkpoint.calls]
    elif checkpoint.name == "assertEqual" and (compared := sides(checkpoint.node)):
        parts = [*compared, *checkpoint.calls]
    elif isinstance(checkpoint.node, ast.Call):
        keywords = (each for each in checkpoint.node.keywords if each.arg != "msg")
        owner = getattr(checkpoint.node.func, "value", ast.Pass())
        parts = [owner, *checkpoint.node.args, *keywords, *checkpoint.calls, *checkpoint.body]
    else:
        parts = []
    return frozenset().union(*map(variables, parts))


def _takes_any_error(node: ast.Call) -> bool:
    errors = (called(each) for argument in node.args[:1] for each in ast.walk(argument))
    return not {"Exception", "BaseException"}.isdisjoint(errors) and "Regex" not in called(node)


def _only_describes(node: ast.AST) -> bool:
    """Whether an assertion is about a value's type or shape, and not about the value."""
    if called(node) in _OF_KIND:
        return True
    if compared := sides(node):
        return any(called(side) in DESCRIPTIONS for side in compared)
    if not (asserted := condition(node)):
        return False
    test = asserted[0]
    if isinstance(test, ast.Compare):
        return literal(test.comparators[0]) is None or called(test.left) in DESCRIPTIONS
    return called(test) in _OF_KIND | DESCRIPTIONS


def _has_new_way_out(old: Checkpoint, new: Checkpoint) -> bool:
    """As in `assertTrue(ok or on_npu)`."""
    if not (asserted := condition(new.node)):
        return False
    test, truth = asserted
    if isinstance(test, ast.IfExp):
        return always(test.body, truth) or always(test.orelse, truth)
    if not isinstance(test, ast.BoolOp) or isinstance(test.op, ast.Or) != truth:
        return False
    return any(not variables(term) & _data(old) for term, _ in terms(test, truth)) and not any(
        isinstance(each, ast.BoolOp) and len(each.values) >= len(test.values)
        for each in ast.walk(old.node)
    )
