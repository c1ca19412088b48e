"""The tests of a file, and the helpers that each of them reaches by name."""

import ast
import difflib
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from porter.errors import PorterError
from porter.rewrite.analysis.scopes import assigned, dotted
from porter.syntax.nodes import Function, statements
from porter.syntax.source import Source

FIXTURES = {"setUp", "tearDown", "setUpClass", "tearDownClass", "__init__"}
_USE = re.compile(rb"(?:(\bself\.|\bcls\.)|(\.))?\b([A-Za-z_]\w*)")


@dataclass(eq=False)
class Unit:
    """A function, a method or an assignment at the top of the module."""

    name: str
    node: Any
    owner: ast.ClassDef | None
    start: int
    end: int

    @property
    def is_test(self) -> bool:
        return self.name.startswith("test") and isinstance(self.node, Function)

    @property
    def id(self) -> str:
        return f"{self.owner.name}::{self.name}" if self.owner else self.name


class Outline:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.classes: defaultdict[str, list[ast.ClassDef]] = defaultdict(list)
        self.units = list(self._units(source.tree.body, None))
        self._starts = [unit.start for unit in self.units]

    def _units(self, body: list[ast.stmt], owner: ast.ClassDef | None) -> Iterator[Unit]:
        for node in statements(body):
            if isinstance(node, ast.ClassDef):
                self.classes[node.name].append(node)
                yield from self._units(node.body, node)
            elif isinstance(node, Function):
                yield Unit(node.name, node, owner, *self.source.span(node))
            elif isinstance(node, ast.Assign) and not owner:
                for name in islice(assigned(node.targets[0]), 1):
                    yield Unit(name, node, None, *self.source.span(node))

    def at(self, offset: int) -> Unit | None:
        index = bisect_right(self._starts, offset) - 1
        return self.units[index] if index >= 0 and offset < self.units[index].end else None

    def test_at(self, offset: int) -> str:
        """`Class::test`, or empty outside a test."""
        unit = self.at(offset)
        return unit.id if unit and unit.is_test else ""

    def lineage(self, owner: ast.ClassDef | None) -> list[ast.ClassDef]:
        """A class and its bases in this file, nearest first."""
        found = [owner] if owner else []
        for each in found:
            bases = (self.classes.get(dotted(base)[-1], ()) for base in each.bases)
            found += [base for named in bases for base in named if base not in found]
        return found

    @cached_property
    def _members(self) -> dict[ast.ClassDef | None, dict[str, Unit]]:
        members: defaultdict[ast.ClassDef | None, dict[str, Unit]] = defaultdict(dict)
        for unit in self.units:
            members[unit.owner][unit.name] = unit
        return members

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
