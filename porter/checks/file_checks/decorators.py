"""Decorators that may keep a test from running or failing, or that give it fewer variants."""

import ast
from collections.abc import Iterator

from porter.analysis import fixtures, skips
from porter.analysis.scopes import called
from porter.checks.edits.cases import is_empty, is_parametrizer, keeps_arguments
from porter.checks.edits.edited_file import UnitChange, surplus
from porter.checks.edits.module import CodeUnit
from porter.checks.edits.spelling import plain, plain_name, quoted
from porter.checks.edits.wrappers import lets_it_fail
from porter.checks.findings import BYPASSED_TEST, FEWER_CASES, KEEP_TEST, Finding
from porter.checks.ported_file import PortedFile
from porter.syntax.test_ids import leaf

_KEEP_CASES = "Put them back. Skip those that cannot pass with a reason, or record known failures."


def find(file: PortedFile) -> Iterator[Finding]:
    for change in file.edit.changes:
        if change.old and change.new.name and _matters(change):
            before, after = change.old.node.decorator_list, change.new.node.decorator_list
            if not change.is_override:
                yield from _fewer_variants(file, change.new, before, after)
            for decorator in surplus(after, before, _identity):
                if _is_doubtful(decorator, change.new):
                    cause = (
                        f"porter cannot tell whether {change.new.name} still runs on an NPU "
                        f"and can fail under {quoted(decorator)}"
                    )
                    yield file.finding(BYPASSED_TEST, decorator.lineno, cause, KEEP_TEST)


def _matters(change: UnitChange) -> bool:
    unit = change.new
    if unit.scope.is_class:
        return unit.in_test_class
    asserts = any(each.kind in ("assertion", "helper") for each in change.before)
    return unit.scope.is_test or asserts or leaf(unit.name) in fixtures.FIXTURES


def _identity(decorator: ast.expr) -> str:
    is_same_with_any_argument = (
        isinstance(decorator, ast.Call) and called(decorator) != "decorateIf"
    )
    return plain_name(called(decorator)) if is_same_with_any_argument else plain(decorator)


def _is_doubtful(decorator: ast.expr, unit: CodeUnit) -> bool:
    if skips.expects_failure(called(decorator)):
        return False  # the check of skips reports it
    return called(decorator) == "contextmanager" or not lets_it_fail(decorator, unit)


def _fewer_variants(
    file: PortedFile, unit: CodeUnit, before: list[ast.expr], after: list[ast.expr]
) -> Iterator[Finding]:
    olds, news = _parametrizers(before), _parametrizers(after)
    for key in olds | news:
        # On an NPU, its own list of dtypes takes the place of the general one.
        old, new = (side.get(key) or side.get(_general(key)) for side in (olds, news))
        if key == "dtypes" and "dtypesifnpu" in olds.keys() & news.keys() and new and new.args:
            continue
        if new is None:
            cause = f"{unit.name} has lost the variants that {quoted(olds[key])} gives"
            yield file.lost(FEWER_CASES, olds[key].lineno, cause, _KEEP_CASES)
        elif not keeps_arguments(old, new) if old else _gives_nothing(new):
            cause = f"{unit.name} may have fewer variants with {quoted(new)}"
            yield file.finding(
                FEWER_CASES, new.lineno, cause, _KEEP_CASES, old.lineno if old else 0
            )


def _parametrizers(decorators: list[ast.expr]) -> dict[str, ast.Call]:
    """By their names, and for `parametrize` by the names of its parameters too."""
    found = {}
    for each in reversed(decorators):  # the outermost one wins
        if isinstance(each, ast.Call) and is_parametrizer(each):
            name = plain_name(called(each))
            if name == "parametrize" and each.args:
                found[name + plain(each.args[0])] = each
            elif not name.startswith("dtypesif") or name == "dtypesifnpu":
                found[name] = each
    return found


def _general(key: str) -> str:
    return "dtypes" if key == "dtypesifnpu" else key


def _gives_nothing(decorator: ast.Call) -> bool:
    return not (decorator.args or decorator.keywords) or any(map(is_empty, decorator.args))
