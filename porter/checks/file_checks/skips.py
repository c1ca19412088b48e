"""Skips that give no reason, and failures that a hand edit declares to be expected."""

import ast
import re
from collections.abc import Iterator
from functools import partial

from porter.analysis import skips
from porter.analysis.scopes import called
from porter.checks.edits.module import CodeUnit
from porter.checks.edits.spelling import keyword, literal, quoted, variables
from porter.checks.findings import BYPASSED_TEST, Finding, kind
from porter.checks.ported_file import PortedFile

NO_REASON = kind("skip-without-reason", "A hand edit skips a test, and does not say why.")
_LETTER = re.compile(r"[^\W\d_]")


def find(file: PortedFile) -> Iterator[Finding]:
    for change in file.edit.changes:
        unit = change.new
        # What a call calls is judged with the call.
        callees = {node.func for node in unit.nodes if isinstance(node, ast.Call)}
        for node in change.added(partial(_skips_or_expects_failure, unit)):
            if node in callees or not isinstance(node, ast.expr):
                continue
            if skips.expects_failure(_real_name(node, unit)):
                cause = f"with {quoted(node)}, any failure passes in {unit.title}"
                mend = "Record a known failure, which holds only for the error that was seen."
                yield file.finding(BYPASSED_TEST, node.lineno, cause, mend)
            elif not _has_reason(node, unit):
                cause = f"{quoted(node)} in {unit.title} gives no reason"
                mend = "Say why the test cannot run, so that the results show it."
                yield file.finding(NO_REASON, node.lineno, cause, mend)


def _real_name(node: ast.expr, unit: CodeUnit) -> str:
    """Its name where it is defined, which an import may have changed."""
    return unit.origin(node).rpartition(".")[2] or called(node)


def _skips_or_expects_failure(unit: CodeUnit, node: ast.AST) -> bool:
    if not isinstance(node, ast.Call | ast.Name | ast.Attribute):
        return False
    name = _real_name(node, unit)
    is_skip = skips.reason_position(name) is not None
    return is_skip or bool(skips.expects_failure(name))


def _has_reason(node: ast.expr, unit: CodeUnit) -> bool:
    name, package = _real_name(node, unit), unit.origin(node).partition(".")[0]
    if name == "skip" and package not in ("unittest", "pytest"):
        # The harness's `skip("op")` has no place for a reason. Any other `skip` is not a skip.
        return not package or not isinstance(getattr(node, "func", None), ast.Name)
    if not isinstance(node, ast.Call):
        used = [*getattr(unit.node, "decorator_list", ())]
        used += [each.exc for each in unit.nodes if isinstance(each, ast.Raise)]
        used += [each.value for each in unit.bindings if each.name == "pytestmark"]
        return node not in used
    at = skips.reason_position(name) or 0
    given = node.args[at] if len(node.args) > at else keyword(node, "reason", "msg")
    if given is None:
        return False
    reason = unit.value_of(given)
    if isinstance(text := literal(reason), ast.AST):
        return bool(variables(reason)) or isinstance(reason, ast.Attribute) or _has_words(reason)
    return isinstance(text, str) and bool(_LETTER.search(text))


def _has_words(computed: ast.expr) -> bool:
    texts = (each.value for each in ast.walk(computed) if isinstance(each, ast.Constant))
    return any(isinstance(text, str) and len(_LETTER.findall(text)) > 1 for text in texts)
