"""Skips that give no reason, and failures that a hand edit declares to be expected."""

import ast
import re
from collections.abc import Iterator

from porter.checks.analysis import vocabulary
from porter.checks.analysis.module import CodeUnit
from porter.checks.analysis.spelling import keyword, literal, quoted
from porter.checks.findings import BYPASSED_TEST, Finding, kind
from porter.checks.ported_file import PortedFile
from porter.rewrite.analysis.scopes import called, dotted

NO_REASON = kind("skip-without-reason", "A hand edit skips a test, and does not say why.")


def find(file: PortedFile) -> Iterator[Finding]:
    for change in file.edit.changes:
        unit = change.new
        # What a call calls is judged with the call.
        callees = {node.func for node in unit.nodes if isinstance(node, ast.Call)}
        for node in change.added(_is_named):
            if node in callees or not isinstance(node, ast.expr):
                continue
            if vocabulary.EXPECTS_FAILURE.fullmatch(called(node)):
                cause = f"with {quoted(node)}, any failure passes in {unit.title}"
                mend = "Record a known failure, which holds only for the error that was seen."
                yield file.finding(BYPASSED_TEST, node.lineno, cause, mend)
            elif not _has_reason(node, unit):
                cause = f"{quoted(node)} in {unit.title} gives no reason"
                mend = "Say why the test cannot run, so that the results show it."
                yield file.finding(NO_REASON, node.lineno, cause, mend)


def _is_named(node: ast.AST) -> bool:
    if not isinstance(node, ast.Call | ast.Name | ast.Attribute):
        return False
    name = called(node)
    return bool(vocabulary.EXPECTS_FAILURE.fullmatch(name)) or _reason_at(node) is not None


def _reason_at(node: ast.expr) -> int | None:
    return vocabulary.reason_position(called(node))


def _has_reason(node: ast.expr, unit: CodeUnit) -> bool:
    *owner, name = dotted(getattr(node, "func", node))
    if name == "skip" and not owner:
        origin = unit.origin(node)
        if not origin:
            return True  # a variable or a function of the file's own
        if origin.partition(".")[0] not in ("unittest", "pytest"):
            return False  # the harness's `skip("op")` has no place for one
    if not isinstance(node, ast.Call):
        used = [*getattr(unit.node, "decorator_list", ())]
        used += [each.exc for each in unit.nodes if isinstance(each, ast.Raise)]
        used += [each.value for each in unit.bindings if each.name == "pytestmark"]
        return node not in used
    at = _reason_at(node) or 0
    reason = node.args[at] if len(node.args) > at else keyword(node, "reason", "msg")
    if isinstance(reason, ast.Name):
        bindings = unit.values.get(reason.id) or unit.module.top.values.get(reason.id)
        reason = (bindings and bindings[-1].value) or reason
    if isinstance(reason, ast.JoinedStr) and not reason.values:
        return False
    text = literal(reason)
    if isinstance(text, ast.AST):
        return True
    return isinstance(text, str) and bool(re.search(r"[^\W\d_]", text))
