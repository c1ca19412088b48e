"""Which findings stand, once the rest of the file is taken into account."""

import ast
import re
from bisect import bisect_left
from collections.abc import Iterable
from functools import cache

from porter.rewrite.analysis.call_graph import FIXTURES, Outline, Unit
from porter.rewrite.analysis.conditions import Conditions
from porter.rewrite.analysis.references import Finding
from porter.rewrite.analysis.scopes import called
from porter.rewrite.analysis.site_facts import Located
from porter.syntax.nodes import Function
from porter.syntax.tokens import Span

_DEVICE = re.compile(rb"device|(?<![a-z])npu")


def only(tests: list[Unit], findings: Iterable[Finding], outline: Outline) -> list[Finding]:
    """Keep to the tests, their classes, what they use, and what the file needs to be imported."""
    owners = {each for test in tests for each in outline.lineage(test.owner)}
    fixtures = [unit for unit in outline.units if unit.owner in owners and unit.name in FIXTURES]
    units = outline.reached([*tests, *fixtures])

    def is_chosen(finding: Finding) -> bool:
        located, outcome = finding
        if located.site.at_import and outcome.rule in ("versions", "lacking"):
            return True
        unit = outline.at(located.start)
        if unit and isinstance(unit.node, Function):
            return unit in units
        return all(node in owners for node in located.path if isinstance(node, ast.ClassDef))

    why = "outside the chosen tests"
    return [finding if is_chosen(finding) else finding.left_alone(why) for finding in findings]


def prose_beside_code(findings: list[Finding], outline: Outline) -> list[Finding]:
    """Leave prose alone if the code that it describes did not change, or still asks for CUDA."""
    changed, asks_cuda = [], []
    for located, outcome in findings:
        for note in outcome.notes:
            if note.state == "rewritten" and not note.prose:
                changed.append(located.start)
            elif note.state == "reported":
                asks_cuda.append(located.start)

    def follows(located: Located) -> bool:
        span = _described(located, outline)
        is_reason = located.site.use == "reason"
        return _any_in(changed, span) and not (is_reason and _any_in(asks_cuda, span))

    return [
        finding.left_alone("prose", harmless=False)
        if finding.is_prose and not follows(finding.located)
        else finding
        for finding in findings
    ]


def expected_of_device(findings: list[Finding], outline: Outline) -> list[Finding]:
    """Leave expected text alone in a test that uses no device, such as one of a text tool."""
    users: set[object] = set()
    for located, outcome in findings:
        if outcome.rule not in ("messages", "prose", "own-names"):
            unit = outline.at(located.start)
            users.add(unit)
            if not (unit and unit.is_test):
                users.update(node for node in located.path if isinstance(node, ast.ClassDef))

    @cache
    def uses_device(unit: Unit | None) -> bool:
        if not unit or not unit.is_test or not users.isdisjoint(outline.lineage(unit.owner)):
            return True
        if unit in users or _DEVICE.search(outline.source.code, unit.start, unit.end):
            return True
        return not users.isdisjoint(outline.reached([unit]))

    return [
        finding.left_alone("expected by a test that uses no device", harmless=False)
        if any(note.expected for note in finding.outcome.notes)
        and not uses_device(outline.at(finding.located.start))
        else finding
        for finding in findings
    ]


def reachable(findings: list[Finding], conditions: Conditions) -> list[Finding]:
    """Do not report what lies in a branch that an NPU does not take. Guards are always reported."""

    def is_moot(finding: Finding) -> bool:
        notes = finding.outcome.notes
        is_reported = all(note.state == "reported" and not note.guard for note in notes)
        is_unchanged = finding.outcome.code == finding.located.site.code
        return is_reported and is_unchanged and conditions.is_dead(finding.located.path)

    why = "in a branch that an NPU does not take"
    return [finding.left_alone(why) if is_moot(finding) else finding for finding in findings]


def _any_in(offsets: list[int], span: Span) -> bool:
    return bisect_left(offsets, span[0]) < bisect_left(offsets, span[1])


def _described(located: Located, outline: Outline) -> Span:
    """The condition that a reason explains, or the function that other prose is in."""
    source = outline.source
    for node in reversed(located.path) if located.site.kind == "string" else ():
        if isinstance(node, ast.Call) and len(node.args) + len(node.keywords) > 1:
            name = called(node)
            if "CUDA" in name:
                return 0, 0
            if located.site.use == "reason":
                return source.span(node)
        elif isinstance(node, ast.If | ast.Assert) and located.site.use != "docstring":
            return source.span(node.test)
        elif isinstance(node, Function) and located.site.use == "reason":
            return 0, 0
    unit = outline.at(located.start)
    return (unit.start, unit.end) if unit and isinstance(unit.node, Function) else (0, 0)
