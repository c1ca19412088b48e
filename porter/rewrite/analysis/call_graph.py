"""Which helpers, fixtures and globals each test of a file uses, going by their names."""

import ast
import difflib
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from porter.errors import PorterError
from porter.rewrite.analysis.lazy_source import LazySource
from porter.syntax.test_ids import leaf, parent

FIXTURES = {"setUp", "tearDown", "setUpClass", "tearDownClass", "__init__"}
_USE = re.compile(rb"(?:(\bself\.|\bcls\.)|(\.))?\b([A-Za-z_]\w*)")


@dataclass(eq=False)
class Unit:
    """A function, a method, or an assignment at the top of the module."""

    name: str
    node: Any  # None for an assignment
    owner: ast.ClassDef | None
    start: int
    end: int
    is_test: bool = False

    @property
    def id(self) -> str:
        return f"{self.owner.name}::{self.name}" if self.owner else self.name


class CallGraph:
    def __init__(self, source: LazySource) -> None:
        self.source, self._outline = source, source.outline
        self._class_names: dict[ast.ClassDef, str] = {}  # as the outline has them
        self._lineages: dict[ast.ClassDef, list[ast.ClassDef]] = {}
        self.classes: defaultdict[str, list[ast.ClassDef]] = defaultdict(list)
        self.units = sorted([*self._functions(), *self._globals()], key=lambda unit: unit.start)
        self._starts = [unit.start for unit in self.units]
        self._members: defaultdict[ast.ClassDef | None, dict[str, Unit]] = defaultdict(dict)
        for unit in self.units:
            self._members[unit.owner][unit.name] = unit

    def _functions(self) -> Iterator[Unit]:
        source = self.source
        nodes: dict[str, Any] = {"": None}
        for name, scope in self._outline.scopes.items():
            if not name:
                continue
            node = nodes[name] = source.node(scope)
            if scope.is_class:
                self.classes[leaf(name)].append(node)
                self._class_names[node] = name
            else:
                yield Unit(node.name, node, nodes[parent(name)], *source.span(node), scope.is_test)

    def _globals(self) -> Iterator[Unit]:
        lines = self.source.line_starts
        for each in self._outline.assignments:
            if not each.owner and each.names and "." not in each.names[0]:
                yield Unit(each.names[0], None, None, lines[each.start], lines[each.end])

    def at(self, offset: int) -> Unit | None:
        index = bisect_right(self._starts, offset) - 1
        return self.units[index] if index >= 0 and offset < self.units[index].end else None

    def test_at(self, offset: int) -> str:
        """`Class::test`, or empty outside a test."""
        unit = self.at(offset)
        return unit.id if unit and unit.is_test else ""

    def lineage(self, owner: ast.ClassDef | None) -> list[ast.ClassDef]:
        """A class and its bases in this file, nearest first."""
        if owner and owner not in self._lineages:
            scopes = self._outline.lineage(self._class_names[owner])
            self._lineages[owner] = [self.source.node(scope) for scope in scopes]
        return self._lineages[owner] if owner else []

    def methods(self, owner: ast.ClassDef) -> dict[str, Unit]:
        lineage = reversed(self.lineage(owner))
        return {name: unit for each in lineage for name, unit in self._members[each].items()}

    def meant(self, name: str, by: Unit | None, *, on_self: bool) -> Unit | None:
        """The unit that `name`, or `self.name`, stands for inside another."""
        owners = self.lineage(by.owner) if by and on_self else [None]
        return next((self._members[o][name] for o in owners if name in self._members[o]), None)

    def reached(self, units: Iterable[Unit]) -> set[Unit]:
        """The units, and all that they use."""
        found = set(units)
        todo = list(found)
        while todo:
            unit = todo.pop()
            for on_self, on_other, word in _USE.findall(self.source.code, unit.start, unit.end):
                if on_other:
                    continue
                name = word.decode()
                used = [self.meant(name, unit, on_self=bool(on_self))]
                for owner in self.classes.get(name, ()):
                    used += [each for each in self.methods(owner).values() if not each.is_test]
                new = {each for each in used if each and each not in found}
                found |= new
                todo += new
        return found

    def tests(self, names: Iterable[str], path: str) -> list[Unit]:
        """The tests meant by `*`, `Class`, `Class::test` or `test`."""
        known = {"*": [unit for unit in self.units if unit.is_test]}
        known |= {unit.name: [unit] for unit in known["*"] if not unit.owner}
        for name, owners in self.classes.items():
            for test in (t for owner in owners for t in self.methods(owner).values() if t.is_test):
                known.setdefault(name, []).append(test)
                known.setdefault(f"{name}::{test.name}", []).append(test)
        for name in names:
            if name not in known:
                near = difflib.get_close_matches(name, known, n=3)
                hint = (
                    f"Did you mean {' or '.join(near)}?" if near else "Name a Class or Class::test."
                )
                raise PorterError(f"{path} has no test {name}. {hint}")
        chosen = {test for name in names for test in known[name]}
        return [unit for unit in self.units if unit in chosen]
