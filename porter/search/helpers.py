"""Follows a use of an API from a helper to the tests that call the helper."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from porter.search.chains import CALLED, chain_ending_with
from porter.search.names import Resolver
from porter.search.uses import is_code_use
from porter.syntax.outline import Scope
from porter.syntax.test_ids import leaf, parent

# The harness calls these for every test of their class or module.
_FIXTURE = re.compile(r"(?:set|tear)_?(?:up|down)(?:_?(?:class|module|method))?|__init__|run", re.I)
_MODULE = "(every test)"  # the unit that a module's fixture marks


class Use(NamedTuple):
    doubt: int
    through: str = ""  # the helper that the unit calls; empty if it uses the API itself


class FileUses:
    """The units of one file that use the API, themselves or through other units."""

    def __init__(self, names: Resolver) -> None:
        self.names, self.tree = names, names.index.tree
        self.units: dict[str, Use] = {}

    def add(self, found: Iterable[tuple[str, Use]]) -> None:
        waiting = list(found)
        for unit, use in waiting:  # it grows, so that the nearest helper is found first
            if unit not in self.units or use.doubt < self.units[unit].doubt:
                self.units[unit] = use
                waiting += self._users(unit, use)

    def tests(self) -> dict[str, tuple[str, Use]]:
        """The tests that use it, under each class that runs them, each with its definition."""
        found = {}
        for owner, tests in self._runnable():
            lineage = [each.name for each in self.tree.lineage(owner)] if owner else []
            shared = [self.units[name] for name in (*lineage, _MODULE) if name in self.units]
            for test in tests:
                own = [self.units[test.name]] if test.name in self.units else []
                if own or shared:
                    name = f"{owner.partition('#')[0]}::{leaf(test.name)}".removeprefix("::")
                    found[name] = test.name, min(own + shared, key=lambda use: use.doubt)
        return found

    def exported(self) -> Iterator[tuple[tuple[str, ...], Use]]:
        """The helpers and classes that another file could import."""
        for unit, use in self.units.items():
            scope, owner = self.tree.scopes.get(unit), parent(unit)
            if unit not in ("", _MODULE) and not (scope and scope.is_test) and not parent(owner):
                for name in leaf(unit).split(","):
                    yield (leaf(owner), name) if owner else (name,), use

    def _runnable(self) -> Iterator[tuple[str, list[Scope]]]:
        """Each class with its tests. A mixin is left out, because its subclasses run them."""
        yield "", [scope for scope in self.tree.members("") if scope.is_test]
        for scope in self.tree.members(""):
            is_mixin = scope.bases in ((), ("object",)) and self._subclasses[scope.name]
            if scope.is_class and not (is_mixin and not scope.name.startswith("Test")):
                yield scope.name, [m for m in self.tree.methods(scope.name).values() if m.is_test]

    def _users(self, unit: str, use: Use) -> Iterator[tuple[str, Use]]:
        if unit in ("", _MODULE):
            return
        owner, scope = parent(unit), self.tree.scopes.get(unit)
        if scope and scope.is_class and unit in self._test_classes:
            return  # its own tests have it; a class that is only named in another is not run there
        if scope and scope.is_test and owner and leaf(unit) not in self._called_tests:
            return
        for name in leaf(unit).split(","):
            through = Use(use.doubt, name)
            if _FIXTURE.fullmatch(name) and (owner or name.lower().endswith("module")):
                yield owner or _MODULE, through
            elif owner and owner not in self._test_classes:
                yield owner, through  # such as the `forward` of a model
            if name and (not owner or owner in self._test_classes):
                yield from (
                    (user, through) for user in self._mentioning(name, owner) if user != unit
                )

    def _mentioning(self, name: str, owner: str) -> Iterator[str]:
        """The units that read a name of the module, or a member of the class `owner`."""
        names = self.names
        for offset in names.offsets(name):
            if names.index.span_start(offset) is not None or not is_code_use(names, offset):
                continue
            receiver = chain_ending_with(names.source, offset, name)[:-1]
            user = names.index.unit_at(offset)
            if not owner:
                is_meant = not receiver and not names.is_local(name, offset)
            elif receiver in (("self",), ("cls",), ("super", CALLED)):
                is_meant = self._is_related(parent(user), owner, name)
            else:
                is_meant = receiver[-1:] == (leaf(owner),) or (
                    not receiver and parent(user) == owner and names.is_in_header(offset)
                )
            if is_meant:
                yield user

    def _is_related(self, caller: str, owner: str, name: str) -> bool:
        """Whether `self.name` in the class `caller` may be the member of the class `owner`."""
        if caller == owner:
            return True
        if not caller or caller not in self.tree.scopes:
            return False
        lineage = [each.name for each in self.tree.lineage(caller)]
        if owner in lineage or owner in self._subclasses[caller]:
            return True
        # A template has no base. Its tests are copied into classes that have the member.
        is_template = not self.tree.scopes[caller].bases and not self._subclasses[caller]
        return is_template and f"{caller}::{name}" not in self.tree.scopes

    @cached_property
    def _called_tests(self) -> set[str]:
        """Few tests call another, and this saves a search for each of the rest."""
        return {name.decode() for name in re.findall(rb"\.(test\w*)", self.names.source)}

    @cached_property
    def _subclasses(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for name, scope in self.tree.scopes.items():
            for base in self.tree.lineage(name)[1:] if scope.bases else ():
                found[base.name].append(name)
        return found

    @cached_property
    def _test_classes(self) -> set[str]:
        """The classes that have tests, with their bases and their subclasses."""
        owners = {parent(test.name) for test in self.tree.tests} - {""}
        owners |= {
            name for name, s in self.tree.scopes.items() if any("Test" in b for b in s.bases)
        }
        owners |= {name for owner in owners for name in self._subclasses[owner]}
        return {base.name for owner in owners for base in self.tree.lineage(owner)}
