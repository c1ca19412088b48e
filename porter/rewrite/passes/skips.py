"""Decides which tests cannot work without something that torch_npu lacks."""

import ast
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

from porter.analysis import fixtures
from porter.analysis.call_graph import CallGraph, Unit
from porter.analysis.conditions import Conditions
from porter.analysis.scopes import at_import, called
from porter.analysis.skips import may_skip
from porter.rewrite.model import Skip
from porter.rewrite.sites.matches import RuleMatch, match_at
from porter.syntax.nodes import Function
from porter.workspace.rule_options import Options

_CATCH_ALL = re.compile(r"^$|\b(?:Exception|AttributeError|ImportError)\b")


class MissingApi:
    """What each function, method and global of a file lacks, itself or through its helpers."""

    def __init__(
        self, matches: Iterable[RuleMatch], graph: CallGraph, conditions: Conditions
    ) -> None:
        self.graph, self.conditions = graph, conditions
        self.causes: dict[Unit, str] = {}
        self._called_at_import: list[Unit] = []
        for located, result in matches:
            for note in result.notes:
                unit = graph.at(located.start) if note.lacks else None
                if unit and (unit.is_test or not note.optional) and self._runs(located.path):
                    self.causes.setdefault(unit, note.lacks)
        helpers = [unit for unit in self.causes if not unit.is_test]
        while helpers:
            helpers = self._spread(helpers)

    def to_skip(self, chosen: list[Unit] | None) -> dict[Unit, str]:
        """The tests, classes and fixtures that get a skip, each with what it lacks."""
        found: dict[Unit, str] = {}
        for unit in filter(self.causes.get, self.graph.units):
            is_chosen = chosen is None or unit in chosen or not unit.is_test
            for target in self._stopping(unit):
                if is_chosen and not is_skipped(target, self.conditions):
                    found.setdefault(target, self.causes[unit])
        return found

    def _stopping(self, unit: Unit) -> list[Unit]:
        """A fixture runs before a test's decorators. Only unittest's stop with their class."""
        graph = self.graph
        if not graph.is_fixture(unit) or unit.name in fixtures.HOOKS:
            is_requested = unit.is_function and fixtures.is_pytest_fixture(unit.node)
            return [unit] if unit.is_test or is_requested else []
        if unit.owner:
            return [unit.owner] if unit.name in fixtures.OF_TEST_CASE else [unit.owner, unit]
        return [unit, *(u for u in graph.members(None) if u.is_test or u in graph.test_classes)]

    def with_import_stand_ins(self, matches: list[RuleMatch], options: Options) -> list[RuleMatch]:
        """The matches, with those in helpers that the import calls judged as run at import."""
        early = self.graph.reached(self._called_at_import)

        def judged(match: RuleMatch) -> RuleMatch:
            site, _, path = located = match.located
            depth = sum(isinstance(node, Function | ast.Lambda | ast.JoinedStr) for node in path)
            if site.kind != "name" or depth != 1 or self.graph.at(located.start) not in early:
                return match
            return match_at(located._replace(site=site._replace(at_import=True)), options) or match

        return list(map(judged, matches)) if early else matches

    def _spread(self, helpers: list[Unit]) -> list[Unit]:
        """Pass the helpers' causes on to their users, and return the users that are helpers too."""
        users = []
        helpers = [each for each in helpers if not self.graph.is_fixture(each)]
        for user, helper, path, is_sure in self.graph.uses_of(helpers):
            if not is_sure or not self._runs(path):
                continue
            if at_import(path) and getattr(path[-2], "func", None) is path[-1]:
                self._called_at_import.append(helper)
            if user and not user.is_class and user not in self.causes:
                self.causes[user] = self.causes[helper]
                users += [] if user.is_test else [user]
        return users

    def _runs(self, path: list[Any]) -> bool:
        """Whether an NPU gets here, with nothing around to expect the failure."""
        for node, child in pairwise(path):
            if isinstance(node, ast.Try) and child in node.body:
                caught = (ast.unparse(each.type) if each.type else "" for each in node.handlers)
                if any(map(_CATCH_ALL.search, caught)):
                    return False
            is_probe = isinstance(node, ast.If) and called(node.test) == "hasattr"
            if is_probe and self.conditions.truth(node.test) is None:
                return False
            # The condition of a skip is settled at import, and does not need the thing to exist.
            if child in getattr(node, "decorator_list", ()) and may_skip(called(child)):
                return False
        return not self.conditions.is_dead(path)


def is_skipped(unit: Unit, conditions: Conditions) -> bool:
    nodes = (each.node for each in (unit, unit.owner) if each)
    return any(conditions.skips(each) for node in nodes for each in node.decorator_list)


def skipped(causes: dict[Unit, str], graph: CallGraph, conditions: Conditions) -> Iterator[Skip]:
    """The tests that the skips reach: their own, or their class's."""
    for unit in graph.units if causes else ():
        cause = next(filter(None, map(causes.get, [unit, *graph.lineage(unit.owner)])), "")
        if cause and unit.is_test and not is_skipped(unit, conditions):
            yield Skip(unit.node.lineno, unit.id, cause)
