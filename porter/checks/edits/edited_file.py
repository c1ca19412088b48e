"""A file before and after its hand edits, with each function and assertion paired up."""

import ast
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TypeVar

from porter.analysis import skips
from porter.analysis.scopes import called
from porter.checks.edits.bindings import NameBinding
from porter.checks.edits.checkpoint_finder import checkpoints, is_seen
from porter.checks.edits.checkpoints import Checkpoint
from porter.checks.edits.module import CodeUnit, Module
from porter.checks.edits.spelling import plain, plain_name
from porter.checks.edits.strength import why_weaker
from porter.patching.hand_edits import positions
from porter.patching.line_map import LineMap
from porter.syntax.test_ids import leaf, parent

Item = TypeVar("Item")
_CANDIDATES = 20  # enough to choose by, and it keeps the work linear


def surplus(
    items: Iterable[Item], known: Iterable[Item], key: Callable[[Item], object]
) -> list[Item]:
    """The items that `known` has no counterpart for."""
    left = Counter(map(key, known))
    found = []
    for item in items:
        left[name := key(item)] -= 1
        if left[name] < 0:
            found.append(item)
    return found


class UnitChange:
    """A function, a class or the module, before and after. `old` is None for a new one."""

    def __init__(self, edit: "EditedFile", old: CodeUnit | None, new: CodeUnit) -> None:
        self.edit, self.old, self.new = edit, old, new
        self.is_override = old is not None and edit.counterparts.get(old) is not new

    def added(self, wanted: Callable[[ast.AST], object]) -> list[ast.AST]:
        """The nodes of this kind that the hand edit wrote."""
        found = self._unedited_first(filter(wanted, self.new.nodes), lambda node: node)
        known = filter(wanted, self.old.nodes if self.old and found else ())
        return surplus(found, known, plain)

    @cached_property
    def added_bindings(self) -> list[NameBinding]:
        found = self._unedited_first(self.new.bindings, lambda binding: binding.node)
        return surplus(found, self.old.bindings if self.old else (), lambda each: each.key)

    @cached_property
    def removed_bindings(self) -> list[NameBinding]:
        return surplus(self.old.bindings if self.old else (), self.new.bindings, lambda b: b.key)

    def _unedited_first(self, items: Iterable[Item], node: Callable[[Item], ast.AST]) -> list[Item]:
        edited = self.edit.edited_lines
        return sorted(items, key=lambda item: getattr(node(item), "lineno", 0) in edited)

    @cached_property
    def before(self) -> list[Checkpoint]:
        return checkpoints(self.old) if self.old else []

    @cached_property
    def after(self) -> list[Checkpoint]:
        helpers = self.edit.new_functions
        if self.old and not self.new.scope.is_class:
            known = {plain_name(name) for name in self.old.values}
            defined = (each.name for each in self.new.bindings if each.how == "define")
            helpers = helpers | {name for name in defined if plain_name(name) not in known}
        return checkpoints(
            self.new, helpers | {leaf(self.new.name)} if self.is_override else helpers
        )

    @cached_property
    def pairs(self) -> dict[Checkpoint, Checkpoint]:
        """Each old checkpoint that is still there, with what it has become."""
        pairs: dict[Checkpoint, Checkpoint] = {}
        # Lines come first, so that of several equal assertions the right one is found missing.
        line = self.edit.unindented.new_line
        self._pair(pairs, lambda old: (line(old.line), old.text), lambda new: (new.line, new.text))
        self._pair(pairs, lambda old: old.text, lambda new: new.text)
        taken = set(pairs.values())
        spare = sorted((new for new in self.after if new not in taken), key=lambda new: new.line)
        choices = [
            (-_likeness(old, new), abs(line(old.line) - new.line), old, new)
            for old in self.before
            if old not in pairs
            for new in _near(spare, line(old.line))
        ]
        for *_, old, new in sorted(choices, key=lambda choice: choice[:2]):
            if old not in pairs and new not in taken and self.replaces(old, new):
                pairs[old] = new
                taken.add(new)
        return {old: pairs[old] for old in self.before if old in pairs}

    def _pair(
        self,
        pairs: dict[Checkpoint, Checkpoint],
        old_key: Callable[[Checkpoint], object],
        new_key: Callable[[Checkpoint], object],
    ) -> None:
        taken, free = set(pairs.values()), defaultdict(list)
        for new in reversed(self.after):
            if new not in taken:
                free[new_key(new)].append(new)
        for old in self.before:
            if old not in pairs and (same := free.get(old_key(old))):
                pairs[old] = same.pop()

    @cached_property
    def spare(self) -> list[Checkpoint]:
        """The checkpoints that the hand edit added."""
        taken = set(self.pairs.values())
        return [new for new in self.after if new not in taken]

    def replaces(self, old: Checkpoint, new: Checkpoint) -> bool:
        if old.kind == "step":
            return new.kind in ("step", "assertion", "helper") and _likeness(old, new) > 0.2
        if old.kind in ("test", "forward"):
            return new.kind == old.kind
        if old.kind == "registration":
            return new.kind == old.kind and _registered(old) == _registered(new)
        return new.kind in ("assertion", "helper") and not self.why_weaker(old, new)

    def why_weaker(self, old: Checkpoint, new: Checkpoint) -> str:
        return why_weaker(old, new, self.old or self.new, self.new)


class EditedFile:
    def __init__(self, old: Module, new: Module) -> None:
        self.old, self.new = old, new
        self.lines = LineMap.between(old.source.data, new.source.data)

    @cached_property
    def unindented(self) -> LineMap:
        """Follows a line also into a block that was put around it."""
        sides = (side.source.data for side in (self.old, self.new))
        return LineMap.between(*(re.sub(rb"(?m)^[ \t]+", b"", data) for data in sides))

    @cached_property
    def edited_lines(self) -> set[int]:
        spans = positions(self.unindented.edits)
        return {at + 1 + nth for edit, at in spans for nth in range(len(edit.lines))}

    @cached_property
    def counterparts(self) -> dict[CodeUnit, CodeUnit]:
        """Each old unit that is still there, under its own name or another."""
        old, new = self.old.units, self.new.units
        by_line = {unit.scope.line + 1: unit for name, unit in new.items() if name}
        added = {plain_name(name): unit for name, unit in new.items() if name not in old}
        found = {}
        for name, unit in old.items():
            in_place = by_line.get(self.unindented.new_line(unit.scope.line + 1)) if name else None
            if in_place and in_place.name == unit.name:
                match: CodeUnit | None = in_place
            else:
                is_renamed = in_place and in_place.scope.name not in old
                match = new.get(name) or added.get(plain_name(name))
                match = match or (in_place if is_renamed else None)
            if match and match.scope.is_class == unit.scope.is_class:
                found[unit] = match
        return found

    @cached_property
    def new_functions(self) -> set[str]:
        kept = {leaf(unit.name) for unit in self.counterparts.values()}
        # One that upstream calls already takes the place of a function from another file.
        code = self.old.source.code
        added = self.new.functions.keys() - kept
        return {name for name in added if not re.search(rb"\b%b\(" % name.encode(), code)}

    @cached_property
    def changes(self) -> list[UnitChange]:
        """The units whose own lines were edited, and those that are new."""
        old_names: set[str] = set()
        new_names: set[str] = set()
        for edit, at in positions(self.lines.edits):
            old_names |= self.old.outline.owners_of(edit.start, edit.end)
            new_names |= self.new.outline.owners_of(at, at + len(edit.lines))
        new_names |= {
            n.scope.name for o, n in self.counterparts.items() if o.scope.name in old_names
        }
        new_names |= {parent(name) for name in new_names if name not in self.old.units}
        return [self.change(unit) for name, unit in self.new.units.items() if name in new_names]

    def change(self, unit: CodeUnit) -> UnitChange:
        return UnitChange(self, self.origins.get(unit) or self._overridden(unit), unit)

    @cached_property
    def origins(self) -> dict[CodeUnit, CodeUnit]:
        return {new: old for old, new in self.counterparts.items()}

    def _overridden(self, unit: CodeUnit) -> CodeUnit | None:
        """The method of this file that a new one hides, unless it does so to skip."""
        owner = parent(unit.scope.name)
        if not owner or owner not in self.old.units or unit.scope.is_class or is_skipped(unit):
            return None
        inherited = self.old.outline.methods(owner).get(leaf(unit.name))
        return (
            self.old.units[inherited.name]
            if inherited and parent(inherited.name) != owner
            else None
        )


def is_skipped(function: CodeUnit) -> bool:
    decorators = map(called, function.node.decorator_list)
    return is_seen(function.node.body) or not skips.ALWAYS.isdisjoint(decorators)


def _near(candidates: list[Checkpoint], line: int) -> list[Checkpoint]:
    at = bisect_left(candidates, line, key=lambda each: each.line)
    return candidates[max(at - _CANDIDATES, 0) : at + _CANDIDATES]


def _likeness(old: Checkpoint, new: Checkpoint) -> float:
    return len(old.words & new.words) / len(old.words | new.words)


def _registered(call: Checkpoint) -> tuple[str, str]:
    subject = call.node.args[0] if call.node.args else None
    return call.name, plain(subject) if isinstance(subject, ast.Name) else ""
