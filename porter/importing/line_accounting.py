"""Says what became of each changed line of a patch."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from msgspec import Struct, field

from porter.importing.apply_patch import LineChange
from porter.importing.patch_reader import PatchLine
from porter.patching.edits import changes
from porter.patching.hand_edits import positions
from porter.rewrite.model import Reference
from porter.rewrite.passes.preamble import SUPPORT
from porter.syntax.outline import lines_of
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


class FileVersions(NamedTuple):
    """The texts of one file during an import."""

    source: bytes  # what the patch was placed on
    patched: bytes  # without the boilerplate
    ruled: bytes  # the rules' port of `source`
    final: bytes


class _Alignment:
    def __init__(self, old: bytes, new: bytes):
        self.edits = changes(lines_of(old), lines_of(new))
        self._ends = [edit.end for edit in self.edits]
        self._growth = list(accumulate((edit.growth for edit in self.edits), initial=0))

    def image(self, row: int) -> range:
        """The new lines that stand for this old one."""
        done = bisect_right(self._ends, row)
        shift = self._growth[done]
        for edit in self.edits[done : done + 1]:
            if edit.start <= row and edit.growth:
                return range(edit.start + shift, edit.end + shift + edit.growth)
        return range(row + shift, row + shift + 1)


def account(
    kept: list[LineChange], versions: FileVersions, references: Sequence[Reference]
) -> Iterator[LineResult]:
    """A line is kept if it shows in the hand edits. If not, the rules' own output has it."""
    rewritten = sorted((r.line - 1, r.rule) for r in references if r.state == "rewritten")
    if versions.final == versions.ruled:
        for change in kept:
            rules = _rules_at(rewritten, change) or _rules_near(rewritten, change)
            yield from (LineResult(line, RULE, rules) for line in change.removed + change.added)
        return
    to_ruled = _Alignment(versions.source, versions.ruled)
    to_final = _Alignment(versions.patched, versions.final)
    hand = changes(lines_of(versions.ruled), lines_of(versions.final))
    removed = {row for edit in hand for row in range(edit.start, edit.end)}
    added = {at + n for edit, at in positions(hand) for n in range(len(edit.lines))}
    # A diff may put an edit a few lines off, among lines that repeat.
    old = lines_of(versions.ruled)
    slid = {(b"-", old[row].strip()) for row in removed}
    slid |= {(b"+", line.strip()) for edit in hand for line in edit.lines}

    shift = 0
    for change in kept:
        rules = _rules_at(rewritten, change)
        rows = [
            *(
                (line, to_ruled.image(change.at + n), removed)
                for n, line in enumerate(change.removed)
            ),
            *(
                (line, to_final.image(change.at + shift + n), added)
                for n, line in enumerate(change.added)
            ),
        ]
        for line, image, edited in rows:
            nearby = not rules and (line.sign.encode(), line.text.strip()) in slid
            if nearby or edited.intersection(image):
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
