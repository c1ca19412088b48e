"""Tests that upstream has and that no runner would find in the port."""

import ast
from collections.abc import Iterator

from porter.analysis.scopes import called, dotted
from porter.checks.edits import vocabulary
from porter.checks.edits.checkpoints import Checkpoint
from porter.checks.edits.edited_file import UnitChange
from porter.checks.edits.module import CodeUnit
from porter.checks.edits.spelling import keyword, literal, plain, plain_name, quoted
from porter.checks.findings import BYPASSED_TEST, KEEP_TEST, LOST_TEST, RENAMED, Finding
from porter.checks.ported_file import PortedFile

_HARMLESS_KEYWORDS = {"only_for", "except_for", "allow_mps", "allow_xpu", "include_lazy", "needs"}


def find(file: PortedFile) -> Iterator[Finding]:
    for old in file.edit.old.units.values():
        if cause := _why_gone(old, file.edit.counterparts.get(old)):
            mend = "Keep upstream's name: lists of disabled tests use it."
            mend = mend if RENAMED in cause else KEEP_TEST
            yield file.lost(LOST_TEST, old.scope.line + 1, cause, mend)
    for change in file.edit.changes:
        if change.old and change.old.name and change.old.scope.is_class:
            yield from _changed_bases(file, change.old, change.new)
        for made in change.before:
            if cause := _why_not_made(made, change):
                yield file.lost(LOST_TEST, made.line, cause, KEEP_TEST)


def _why_gone(old: CodeUnit, new: CodeUnit | None) -> str:
    if old.scope.is_test:
        if new is None:
            return f"{old.name} is in upstream, but the port does not define it"
        return f"{old.name}{RENAMED}{new.name}" if new.name != old.name else ""
    if not (old.name and old.scope.is_class and old.scope.bases and "Test" in old.name):
        return ""
    # A class with no test of its own runs those that it inherits.
    if any(member.is_test for member in old.module.outline.members(old.scope.name)):
        return ""
    if new is None:
        return f"the class {old.name} is in upstream, but gone from the port"
    return f"{old.name}{RENAMED}{new.name}" if new.name != old.name else ""


def _changed_bases(file: PortedFile, old: CodeUnit, new: CodeUnit) -> Iterator[Finding]:
    if not old.in_test_class:
        return
    line, old_line = new.scope.line + 1, old.scope.line + 1
    if _has_base(old.node) and not _has_base(new.node):
        cause = f"{old.name} has lost its base class, so its tests are not found"
        yield file.finding(LOST_TEST, line, cause, KEEP_TEST, old_line)
        return
    outlines = old.module.outline, new.module.outline
    lineage = {plain_name(b) for each in outlines[1].lineage(new.scope.name) for b in each.bases}
    for base in old.node.bases:
        if plain_name(called(base)) not in lineage and _may_have_tests(base, old):
            cause = f"{old.name} no longer inherits the tests of {quoted(base)}"
            yield file.finding(LOST_TEST, line, cause, KEEP_TEST, old_line)
    known = {plain(each) for each in (*old.node.bases, *old.node.keywords)}
    for base in (*new.node.bases, *new.node.keywords):
        if plain(base) not in known and not _is_known_base(base, new):
            cause = f"porter cannot tell whether the tests of {new.name} run with {quoted(base)}"
            yield file.finding(BYPASSED_TEST, line, cause, KEEP_TEST, old_line)


def _has_base(node: ast.ClassDef) -> bool:
    return any(called(base) not in ("object", "NoTest") for base in node.bases)


def _may_have_tests(base: ast.expr, unit: CodeUnit) -> bool:
    name, outline = called(base), unit.module.outline
    if name in outline.scopes:
        return any(method.is_test for method in outline.methods(name).values())
    return "Test" in name and not name.endswith(("TestCase", "TestBase"))


def _is_known_base(base: ast.expr | ast.keyword, unit: CodeUnit) -> bool:
    """A class of the harness, or one of this file. Other checks read what that one defines."""
    if not isinstance(base, ast.Name | ast.Attribute):
        return False
    outline = unit.module.outline
    if called(base) in outline.scopes:
        lineage = outline.lineage(unit.scope.name)
        outside = {name for each in lineage for name in each.bases} - outline.scopes.keys()
        return bool(outside - {"object"})
    package = unit.module.top.origin(base).partition(".")[0]
    return package in vocabulary.FRAMEWORKS and "Test" in called(base).removesuffix("NoTest")


def _why_not_made(old: Checkpoint, change: UnitChange) -> str:
    new = change.pairs.get(old)
    is_in_function = old.kind == "test" and not change.new.scope.is_class
    if is_in_function and (new is None or new.name != old.name):
        return f"{change.new.name} defines {old.name} in upstream, but not in the port"
    if old.kind != "registration":
        return ""
    subject = ".".join(dotted(old.node.args[0])) if old.node.args else ""
    name = f"{old.name}({subject})"
    if new is None:
        return f"upstream calls {name}, which the port never does"
    if old.text == new.text or old.name == "setattr":
        return ""
    if _drops_the_npu(old.node, new.node):
        return f"{name} made tests for CUDA, and makes none for the NPU"
    if _other_arguments(old.node) != _other_arguments(new.node):
        return f"{name} has other arguments, and porter cannot tell which tests it gives"
    return ""


def _other_arguments(call: ast.Call) -> list[str]:
    keywords = (each for each in call.keywords if each.arg not in _HARMLESS_KEYWORDS)
    return [plain(each) for each in (*call.args[:2], *call.args[4:], *keywords)]


def _drops_the_npu(old: ast.Call, new: ast.Call) -> bool:
    """A changed `only_for` or `except_for` has to leave the NPU in, for all to see."""
    (left_out, only), (left_out_now, only_now) = _devices(old), _devices(new)
    if "npu" in (_names(left_out) or ()) or "npu" not in (_names(only) or ["npu"]):
        return False
    if plain(left_out_now) != plain(left_out) and "npu" in (_names(left_out_now) or ["npu"]):
        return literal(left_out_now) not in (None, (), [])
    is_changed = plain(only_now) != plain(only) and literal(only_now) is not None
    return is_changed and "npu" not in (_names(only_now) or ())


def _devices(call: ast.Call) -> tuple[ast.expr, ast.expr]:
    """`except_for` and `only_for`."""
    given = [*(call.args[2:4] if "device_type" in called(call) else ()), None, None]
    unset = ast.Constant(None)
    return keyword(call, "except_for") or given[0] or unset, keyword(call, "only_for") or given[
        1
    ] or unset


def _names(devices: ast.expr) -> list[str]:
    """The device types that are written out."""
    spelled = (plain(each) for each in getattr(devices, "elts", [devices]))
    return [text.strip("'") for text in spelled if text.startswith("'") and " " not in text]
