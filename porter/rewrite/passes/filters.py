"""Drops the rewrites that the settings or the surrounding code rule out."""

import ast
import re
from bisect import bisect_left
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cache

from porter.analysis.call_graph import CallGraph, Unit
from porter.analysis.conditions import Conditions
from porter.analysis.scopes import called
from porter.errors import PorterError
from porter.rewrite.sites.matches import RuleMatch
from porter.rewrite.sites.site_locator import Located
from porter.syntax.nodes import Function
from porter.syntax.test_ids import join_id
from porter.syntax.tokens import Span

_DEVICE = re.compile(rb"device|(?<![a-z])npu")


def named_tests(names: Iterable[str], graph: CallGraph, path: str) -> list[Unit]:
    """The tests meant by `*`, `Class`, `Class::test` or `test`."""
    known = {"*": [unit for unit in graph.units if unit.is_test]}
    known |= {unit.name: [unit] for unit in known["*"] if not unit.owner}
    for owner in graph.classes:
        for test in (member for member in graph.members(owner) if member.is_test):
            known.setdefault(owner.name, []).append(test)
            known.setdefault(join_id(owner.name, test.name), []).append(test)
    for name in names:
        if name not in known:
            near = " or ".join(get_close_matches(name, known))
            hint = f"Did you mean {near}?" if near else "Name a Class or Class::test."
            raise PorterError(f"{path} has no test {name}. {hint}")
    chosen = {test for name in names for test in known[name]}
    return [unit for unit in graph.units if unit in chosen]


def only(tests: list[Unit], matches: Iterable[RuleMatch], graph: CallGraph) -> list[RuleMatch]:
    """Keep to the tests, their classes, what they use, and what the file needs to be imported."""
    around = {each for owner in {test.owner for test in tests} for each in graph.around(owner)}
    owners = {each.node for each in around if each.is_class}
    units = graph.reached([*tests, *(each for each in around if not each.is_class)])

    def is_chosen(match: RuleMatch) -> bool:
        located, result = match
        if located.site.at_import and result.traits.protects_import:
            return True
        unit = graph.at(located.start)
        if unit and unit.is_function:
            return unit in units
        return all(node in owners for node in located.path if isinstance(node, ast.ClassDef))

    why = "outside the chosen tests"
    return [match if is_chosen(match) else match.left_alone(why) for match in matches]


def prose_beside_code(matches: list[RuleMatch], graph: CallGraph) -> list[RuleMatch]:
    """Leave prose alone if the code that it describes did not change, or still asks for CUDA."""
    changed, asks_cuda = [], []
    for located, result in matches:
        for note in result.notes:
            if note.state == "rewritten" and not note.prose:
                changed.append(located.start)
            elif note.state == "reported":
                asks_cuda.append(located.start)

    def follows(located: Located) -> bool:
        span = _described(located, graph)
        is_reason = located.site.use == "reason"
        return _any_in(changed, span) and not (is_reason and _any_in(asks_cuda, span))

    return [
        match.left_alone("prose", harmless=False)
        if match.is_prose and not follows(match.located)
        else match
        for match in matches
    ]


def expected_of_device(matches: list[RuleMatch], graph: CallGraph) -> list[RuleMatch]:
    """Leave expected text alone in a test that uses no device, such as one of a text tool."""
    users: set[object] = set()
    for located, result in matches:
        if result.traits.uses_device:
            unit = graph.holder(located.start)
            users.update([unit, unit.owner] if unit and not unit.is_test else [unit])

    @cache
    def uses_device(unit: Unit | None) -> bool:
        if not unit or not unit.is_test or not users.isdisjoint(graph.lineage(unit.owner)):
            return True
        if unit in users or _DEVICE.search(graph.source.code, unit.start, unit.end):
            return True
        return not users.isdisjoint(graph.reached([unit]))

    return [
        match.left_alone("expected by a test that uses no device", harmless=False)
        if any(note.expected for note in match.result.notes)
        and not uses_device(graph.at(match.located.start))
        else match
        for match in matches
    ]


def reachable(matches: list[RuleMatch], conditions: Conditions) -> list[RuleMatch]:
    """Do not report what lies in a branch that an NPU does not take. Guards are always reported."""

    def is_moot(match: RuleMatch) -> bool:
        notes = match.result.notes
        is_reported = all(note.state == "reported" and not note.guard for note in notes)
        is_unchanged = match.result.code == match.located.site.code
        return is_reported and is_unchanged and conditions.is_dead(match.located.path)

    why = "in a branch that an NPU does not take"
    return [match.left_alone(why) if is_moot(match) else match for match in matches]


def _any_in(offsets: list[int], span: Span) -> bool:
    return bisect_left(offsets, span[0]) < bisect_left(offsets, span[1])


def _described(located: Located, graph: CallGraph) -> Span:
    """The condition that a reason explains, or the function that other prose is in."""
    source = graph.source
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
    unit = graph.at(located.start)
    return (unit.start, unit.end) if unit and unit.is_function else (0, 0)
