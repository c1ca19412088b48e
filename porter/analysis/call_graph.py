"""Which tests of a file use which helpers, fixtures and globals."""

import ast
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from porter.analysis import fixtures
from porter.analysis.lazy_source import LazySource
from porter.analysis.mentions import WORD, mentions, whole_words
from porter.analysis.scopes import Path, Scopes, called, dotted, looked_up
from porter.syntax.nodes import Function
from porter.syntax.test_ids import join_id, leaf, parent
from porter.syntax.tokens import Span


@dataclass(eq=False)
class Unit:
    """A class, a function, or an assignment outside any function."""

    key: str  # as the outline has it: `Class::test`, or `Class::test#2`
    names: tuple[str, ...]  # only an assignment has several
    node: Any  # None for an assignment
    owner: "Unit | None"  # the class that it is in
    start: int
    end: int
    is_test: bool = False

    @property
    def name(self) -> str:
        return self.names[0]

    @property
    def id(self) -> str:
        return join_id(self.owner.name if self.owner else "", self.name)

    @property
    def is_class(self) -> bool:
        return isinstance(self.node, ast.ClassDef)

    @property
    def is_function(self) -> bool:
        return isinstance(self.node, Function)


class Use(NamedTuple):
    user: Unit | None  # None in a statement of the module
    used: Unit
    path: Path
    is_sure: bool  # unlike a method that only a subclass has, or one of two definitions


class CallGraph:
    def __init__(self, source: LazySource, scopes: Scopes | None = None) -> None:
        self.source, self.scopes = source, scopes or Scopes()
        self.by_key: dict[str, Unit] = {}  # the classes and functions
        found = sorted([*self._definitions(), *self._assignments()], key=lambda unit: unit.start)
        self.classes = [unit for unit in found if unit.is_class]
        self.units = [unit for unit in found if not unit.is_class]
        self._starts = [unit.start for unit in self.units]
        self._members: dict[Unit | None, dict[str, list[Unit]]] = defaultdict(dict)
        for unit in reversed(found):  # the last definition of a name leads
            for name in unit.names:
                self._members[unit.owner].setdefault(name, []).append(unit)
        self._lineages: dict[Unit, list[Unit]] = {}
        self._used_by: dict[Unit, set[Unit]] = {}

    def _definitions(self) -> Iterator[Unit]:
        for key, scope in self.source.outline.scopes.items():
            if key:
                node, owner = self.source.node(scope), self.by_key.get(parent(key))
                unit = Unit(key, (leaf(key),), node, owner, *self.source.span(node), scope.is_test)
                yield self.by_key.setdefault(key, unit)

    def _assignments(self) -> Iterator[Unit]:
        lines = self.source.line_starts
        for each in self.source.outline.assignments:
            if each.names and "." not in each.names[0]:
                key, owner = join_id(each.owner, each.names[0]), self.by_key.get(each.owner)
                yield Unit(key, each.names, None, owner, lines[each.start], lines[each.end])

    def at(self, offset: int) -> Unit | None:
        """The function or the assignment that holds an offset."""
        index = bisect_right(self._starts, offset) - 1
        return self.units[index] if index >= 0 and offset < self.units[index].end else None

    def holder(self, offset: int) -> Unit | None:
        """The same, or else the class."""
        owners = self.source.outline.owners
        return self.at(offset) or self.by_key.get(owners[self.source.line(offset) - 1])

    def test_at(self, offset: int) -> str:
        """`Class::test`, or empty outside a test."""
        unit = self.at(offset)
        return unit.id if unit and unit.is_test else ""

    def lineage(self, owner: Unit | None) -> list[Unit]:
        """A class and its bases in this file, nearest first."""
        if owner and owner not in self._lineages:
            scopes = self.source.outline.lineage(owner.key)
            self._lineages[owner] = [self.by_key[scope.name] for scope in scopes]
        return self._lineages[owner] if owner else []

    def members(self, owner: Unit | None) -> list[Unit]:
        """Those of a class, with the inherited ones that it does not replace, or of the module."""
        tables = [self._members[each] for each in reversed(self.lineage(owner))]
        tables = tables or [self._members[None]]
        latest = {name: units[0] for table in tables for name, units in table.items()}
        return sorted(set(latest.values()), key=lambda unit: unit.start)

    @cached_property
    def subclasses(self) -> dict[Unit, list[Unit]]:
        found = defaultdict(list)
        for unit in self.classes:
            for base in self.lineage(unit)[1:]:
                found[base].append(unit)
        return found

    @cached_property
    def test_classes(self) -> set[Unit]:
        """The classes that have tests or a base named so, with their subclasses and bases."""
        owners = {unit.owner for unit in self.units if unit.is_test and unit.owner}
        owners |= {c for c in self.classes if any("Test" in called(b) for b in c.node.bases)}
        owners |= {each for owner in owners for each in self.subclasses[owner]}
        return {base for owner in owners for base in self.lineage(owner)}

    def is_fixture(self, unit: Unit) -> bool:
        """Whether a function runs for each test of its class, or of the module."""
        return (
            unit.is_function
            and fixtures.runs_for_each_test(unit.node, is_method=bool(unit.owner))
            and (not unit.owner or unit.owner in self.test_classes)
        )

    def around(self, owner: Unit | None) -> list[Unit]:
        """The classes and the fixtures that each test of a class, or of the module, depends on."""
        lineage = self.lineage(owner)
        return lineage + [unit for each in (*lineage, None) for unit in self._fixtures[each]]

    @cached_property
    def _fixtures(self) -> dict[Unit | None, list[Unit]]:
        found = defaultdict(list)
        for unit in filter(self.is_fixture, self.units):
            found[unit.owner].append(unit)
        return found

    def meant(self, node: ast.AST, by: Unit | None) -> list[Unit]:
        """What a global's name, `self.x`, `super().x` or `Class.x` in a unit stands for."""
        *receiver, name = dotted(node)
        owner = by if by and by.is_class else by and by.owner
        places: Iterable[Unit | None]
        if not isinstance(node, ast.Attribute):
            places = [None]
        elif receiver in (["self"], ["cls"]):
            places = self.lineage(owner)
        elif called(node.value) == "super":
            places = self.lineage(owner)[1:]
        else:
            named = self.meant(node.value, by) if len(receiver) == 1 else []
            places = self.lineage(named[0]) if named and named[0].is_class else []
        return next(filter(None, (self._members[each].get(name) for each in places)), [])

    def maybe_meant(self, node: ast.AST, by: Unit | None) -> list[Unit]:
        """The same, and then what `self.x` stands for in the classes that inherit the unit."""
        found, (*receiver, name) = self.meant(node, by), dotted(node)
        if receiver not in (["self"], ["cls"]) or not (by and by.owner):
            return found
        others = [base for each in self.subclasses[by.owner] for base in self.lineage(each)]
        if not (found or others or by.owner.node.bases):
            others = self.classes  # a template, whose tests are copied into other classes
        inherited = (unit for each in others for unit in self._members[each].get(name, ()))
        return list(dict.fromkeys([*found, *inherited]))

    def uses_of(self, units: Iterable[Unit]) -> Iterator[Use]:
        wanted = set(units)
        spans = whole_words({name for unit in wanted for name in unit.names}, self.source.data)
        return (use for use in self._uses(spans) if use.used in wanted)

    def _uses(self, spans: Iterable[Span]) -> Iterator[Use]:
        is_defined_there = self.source.code.endswith
        spans = (span for span in spans if not is_defined_there(b"def ", 0, span[0]))
        for start, _, path, _ in mentions(self.source, spans):
            user, node = self.holder(start), path[-1]
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                scope, owner = self.scopes.binder(node.id, path), user and user.owner
                if owner and scope is owner.node:  # in a decorator, or in a class attribute
                    found = sure = self._members[owner].get(node.id, [])
                else:
                    found = sure = self.meant(node, user) if scope is path[0] else []
            elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
                found, sure = self.maybe_meant(node, user), self.meant(node, user)
            elif member := looked_up(path):
                found, sure = self.maybe_meant(member, user), []
            elif isinstance(node, ast.arg) and user and path[-2] is user.node:
                found = sure = self._requested(node.arg, user)
            else:
                continue
            yield from (Use(user, used, path, used in sure[:1]) for used in found)

    def _requested(self, parameter: str, by: Unit) -> list[Unit]:
        """The pytest fixture that a function asks for with the name of a parameter."""
        tables = (self._members[each] for each in (*self.lineage(by.owner), None))
        units = (unit for table in tables for unit in table.get(parameter, ()))
        return [u for u in units if u.is_function and fixtures.is_pytest_fixture(u.node)]

    def users(self, units: Iterable[Unit]) -> dict[Unit, Unit | None]:
        """The units and all that may use them, each with the one through which it does."""
        found: dict[Unit, Unit | None] = dict.fromkeys(units)
        latest = list(found)
        while latest:
            # Only its own tests run a class of tests, so it is not used where it is named.
            helpers = [unit for unit in latest if unit not in self.test_classes]
            # To use a class is to use its fixtures, or any member, such as a model's `forward`.
            steps = [
                (unit.owner, unit)
                for unit in latest
                if unit.owner not in self.test_classes or self.is_fixture(unit)
            ]
            steps += [(use.user, use.used) for use in self.uses_of(helpers)]
            latest = []
            for user, used in steps:
                if user and user not in found:
                    found[user] = used
                    latest.append(user)
        return found

    def reached(
        self, units: Iterable[Unit], through: Callable[[Unit], bool] = lambda _: True
    ) -> set[Unit]:
        """The units, and all that they may use."""
        found = set(units)
        todo = list(found)
        while todo:
            new = set(filter(through, self._used_directly(todo.pop()) - found))
            found |= new
            todo += new
        return found

    def _used_directly(self, unit: Unit) -> set[Unit]:
        if unit.is_class:
            return {member for member in self.members(unit) if not member.is_test}
        if unit not in self._used_by:
            words = WORD.finditer(self.source.data, unit.start, unit.end)
            spans = (word.span() for word in words if word[0] in self._names)
            self._used_by[unit] = {use.used for use in self._uses(spans)}
        return self._used_by[unit]

    @cached_property
    def _names(self) -> set[bytes]:
        return {name.encode() for unit in (*self.classes, *self.units) for name in unit.names}
