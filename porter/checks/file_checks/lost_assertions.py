"""Assertions that are gone, or that can no longer fail."""

import ast
from collections.abc import Iterator
from functools import partial

from porter.analysis.scopes import called
from porter.checks.edits.checkpoint_finder import checkpoints
from porter.checks.edits.checkpoints import Checkpoint, one_per_chain
from porter.checks.edits.edited_file import UnitChange
from porter.checks.edits.hollow import ALWAYS_HOLDS, is_boundless, why_hollow
from porter.checks.edits.module import CodeUnit
from porter.checks.edits.spelling import literal, quoted
from porter.checks.findings import BYPASSED_ASSERTION, KEEP_ASSERTION, LOST_ASSERTION, Finding
from porter.checks.ported_file import PortedFile

_ASSERTING = ("assertion", "helper")


def find(file: PortedFile) -> Iterator[Finding]:
    for old in file.edit.old.units.values():
        if old not in file.edit.counterparts and not (old.scope.is_test or old.scope.is_class):
            yield from _lost(file, old, dict.fromkeys(checkpoints(old), ""))
    for change in file.edit.changes:
        if change.old:
            yield from _lost(file, change.old, dict(_reasons(change)), change)
            yield from _lost_steps(file, change)
        is_new_test = change.old is None and change.new.scope.is_test
        for node in () if is_new_test else change.added(partial(_switches_off, change.new)):
            cause = f"with {quoted(node)}, wrong results can pass in {change.new.title}"
            mend = "Take it out. If the test cannot pass, skip it with a reason."
            yield file.finding(BYPASSED_ASSERTION, getattr(node, "lineno", 1), cause, mend)


def _reasons(change: UnitChange) -> Iterator[tuple[Checkpoint, str]]:
    """Each old checkpoint that nothing stands for, with what is wrong with the one in its place."""
    in_place = {new.line: new for new in reversed(change.spare) if new.kind in _ASSERTING}
    for old in change.before:
        if old.kind not in (*_ASSERTING, "forward"):
            continue
        new = change.pairs.get(old)
        if new is None:
            other = in_place.get(change.edit.unindented.new_line(old.line))
            yield old, change.why_weaker(old, other) if other else ""
        elif why := change.why_weaker(old, new) if old.kind in _ASSERTING else "":
            yield old, why


def _lost(
    file: PortedFile, unit: CodeUnit, lost: dict[Checkpoint, str], change: UnitChange | None = None
) -> Iterator[Finding]:
    calls = {old.line for old in lost if isinstance(old.node, ast.Call)}
    for old in one_per_chain(lost):
        if old.kind not in (*_ASSERTING, "forward") or why_hollow(old, unit) == ALWAYS_HOLDS:
            continue
        is_gone = change and old.name not in change.new.values
        if isinstance(old.node, ast.Name) and (is_gone or old.line in calls):
            continue  # the function's own assertions, or the call that took it, are named
        title = change.new.title if change and change.is_override else unit.title
        cause = f"{title} no longer {old.verb}s {file.quoted_upstream(old, unit)}"
        cause += f": {lost[old]}" if lost[old] else ""
        if change and change.is_override:
            line = change.new.scope.line + 1
            yield file.finding(LOST_ASSERTION, line, cause, KEEP_ASSERTION, old.line)
        else:
            yield file.lost(LOST_ASSERTION, old.line, cause, KEEP_ASSERTION)


def _lost_steps(file: PortedFile, change: UnitChange) -> Iterator[Finding]:
    """A test with no assertion checks that its statements raise no error."""
    if any(each.kind in _ASSERTING for each in change.before):
        return
    lost = [each for each in change.before if each.kind == "step" and each not in change.pairs]
    if len(lost) > len(change.spare):
        cause = f"{change.new.title} has no assertion, and no longer runs {quoted(lost[-1].node)}"
        yield file.lost(LOST_ASSERTION, lost[-1].line, cause, KEEP_ASSERTION)


def _switches_off(unit: CodeUnit, node: ast.AST) -> bool:
    """A tolerance without bounds, or an argument such as `check_gradient=False`."""
    match node:
        case ast.keyword(str(name), value):
            return is_boundless(name, value, unit) or (
                name[:6] == "check_" and _is_off(name, value)
            )
        case ast.Assign([target], value):
            return is_boundless(called(target), value, unit)
        case ast.Call(_, [ast.Dict(_, values)]) if called(node) == "precisionOverride":
            return any(is_boundless("atol", value, unit) for value in values)
        case ast.Call(_, [absolute, relative]) if called(node) == "tol":
            return is_boundless("atol", absolute, unit) or is_boundless("rtol", relative, unit)
    return False


def _is_off(name: str, value: ast.expr) -> bool:
    return literal(value) is False and name not in ("check_device", "check_stride")
