"""Says what became of each changed line of a patch."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct, field

from porter.importing.apply_patch import LineChange, apply
from porter.importing.patch_reader import PatchLine
from porter.patching.line_map import LineMap
from porter.rewrite.model import Port
from porter.rewrite.passes.preamble import SUPPORT
from porter.workspace.conflict_record import RecordedConflict

KEPT = "kept"
BOILERPLATE = "boilerplate"
RULE = "rule"
UPSTREAM = "upstream"
CONFLICT = "conflict"
CLOSED = "closed"  # a conflict that was resolved or dropped after an earlier import


class LineResult(NamedTuple):
    line: PatchLine
    kind: str
    detail: str = ""  # the entry of the list, or the rules' names


class PartResult(Struct):
    """What became of one patch in one file."""

    name: str
    edits: int = 0
    notes: list[str] = field(default_factory=list)
    lines: list[LineResult] = field(default_factory=list)
    conflicts: list[RecordedConflict] = field(default_factory=list)
    movable_tests: int = 0

    def extend(self, other: "PartResult") -> None:
        self.edits += other.edits
        self.notes += other.notes
        self.lines += other.lines
        self.conflicts += other.conflicts


def _image(pair: LineMap, row: int) -> range:
    """The new rows that stand for this old one."""
    index = pair.removing(row)
    if index is not None and pair.edits[index].growth:
        return pair.new_range(index)
    return range(pair.new_row(row), pair.new_row(row) + 1)


def account(
    kept: list[LineChange], source: bytes, ruled: Port, final: bytes
) -> Iterator[LineResult]:
    """A line is kept if it shows in the hand edits. If not, the rules' own output has it.

    `kept` are the changes to `source` without the boilerplate, and `ruled` is the port of `source`.
    """
    rewritten = sorted((r.line - 1, r.rule) for r in ruled.references if r.state == "rewritten")
    if final == ruled.source:
        for change in kept:
            rules = _rules_at(rewritten, change) or _rules_near(rewritten, change)
            yield from (LineResult(line, RULE, rules) for line in change.removed + change.added)
        return
    to_ruled = LineMap.between(source, ruled.source)
    to_final = LineMap.between(apply(source, kept), final)
    hand = LineMap.between(ruled.source, final)
    # A diff may put an edit a few lines off, among lines that repeat.
    slid = {("-", line.strip()) for e in hand.edits for line in hand.old[e.start : e.end]}
    slid |= {("+", line.strip()) for edit in hand.edits for line in edit.lines}

    shift = 0
    for change in kept:
        rules = _rules_at(rewritten, change)
        for lines, first, pair, edit_at in (
            (change.removed, change.at, to_ruled, hand.removing),
            (change.added, change.at + shift, to_final, hand.adding),
        ):
            for row, line in enumerate(lines, first):
                nearby = not rules and (line.sign, line.text.strip()) in slid
                if nearby or any(edit_at(each) is not None for each in _image(pair, row)):
                    yield LineResult(line, KEPT)
                else:
                    yield LineResult(line, RULE, rules or _rules_near(rewritten, change))
        shift += len(change.added) - len(change.removed)


def _rules_near(rewritten: list[tuple[int, str]], change: LineChange) -> str:
    """For a change at which no rule rewrote anything."""
    if any(SUPPORT.encode() in line.text for line in change.added):
        return "preamble"
    return _rules_at(rewritten, change, reach=5) or "guards"


def _rules_at(rewritten: list[tuple[int, str]], change: LineChange, reach: int = 0) -> str:
    first = bisect_left(rewritten, (change.at - reach, ""))
    end = bisect_left(rewritten, (change.at + len(change.removed) + reach, ""))
    return ", ".join(sorted({rule for _, rule in rewritten[first:end]}))
