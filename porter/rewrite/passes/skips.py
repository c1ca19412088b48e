"""Decides which tests cannot work without something that torch_npu lacks."""

import ast
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

from porter.rewrite.analysis.call_graph import FIXTURES, CallGraph, Unit
from porter.rewrite.analysis.conditions import Conditions
from porter.rewrite.analysis.matches import RuleMatch, match_at, whole_words
from porter.rewrite.analysis.mentions import mentions
from porter.rewrite.analysis.scopes import called, dotted
from porter.rewrite.analysis.site_locator import at_import
from porter.rewrite.model import Skip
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

    def to_skip(self) -> dict[Unit, str]:
        """The tests, and the fixtures of classes, that need a skip."""
        return {
            unit: self.causes[unit]
            for unit in self.graph.units
            if unit in self.causes
            and (unit.is_test or (unit.name in FIXTURES - {"__init__"} and unit.owner))
            and not is_skipped(unit, self.conditions)
        }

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
        graph, users = self.graph, []
        names = {helper.name for helper in helpers} - FIXTURES
        for mention in mentions(graph.source, whole_words(names, graph.source.code)):
            node, path = mention.path[-1], mention.path
            *owner, name = dotted(node)
            if not name or owner not in ([], ["self"], ["cls"]) or not self._runs(path):
                continue
            if not owner and self.conditions.scopes.is_local(name, path):
                continue
            user = graph.at(mention.start)
            helper = graph.meant(name, user, on_self=bool(owner))
            if helper not in self.causes:
                continue
            if at_import(path) and getattr(path[-2], "func", None) is node:
                self._called_at_import.append(helper)
            if user and user not in self.causes:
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
            if isinstance(node, ast.If) and called(node.test) == "hasattr":
                return False
            # The condition of a skip is settled at import, and does not need the thing to exist.
            if child in getattr(node, "decorator_list", ()) and "skip" in called(child).lower():
                return False
        return not self.conditions.is_dead(path)


def is_skipped(unit: Unit, conditions: Conditions) -> bool:
    decorators = [*unit.node.decorator_list, *(unit.owner.decorator_list if unit.owner else ())]
    return any(map(conditions.skips, decorators))


def skipped(causes: dict[Unit, str], graph: CallGraph, conditions: Conditions) -> Iterator[Skip]:
    """The tests that the skips reach: their own, or their class's."""
    by_class: dict[ast.ClassDef | None, str] = {}
    for unit, cause in causes.items():
        if not unit.is_test:
            by_class.setdefault(unit.owner, cause)
    for unit in graph.units if causes else ():
        inherited = (by_class[owner] for owner in graph.lineage(unit.owner) if owner in by_class)
        cause = causes.get(unit) or next(inherited, "")
        if cause and unit.is_test and not is_skipped(unit, conditions):
            yield Skip(unit.node.lineno, unit.id, cause)
