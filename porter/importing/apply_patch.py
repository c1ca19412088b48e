"""Applies the hunks of a hand-made patch that fit a file, and says why the others do not."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from porter.importing.patch_reader import FilePatch, PatchHunk, PatchLine
from porter.patching.diff_parser import BadDiff
from porter.patching.diffs import CONTEXT
from porter.patching.edits import blob_id
from porter.patching.hunk_placement import Placement, place_hunks
from porter.plural import listed
from porter.syntax.compile_errors import CompileError, syntax_error
from porter.syntax.outline import lines_of, outline

SHOWN_TESTS = 5


class LineChange(NamedTuple):
    """A run of removed and added lines, which starts at index `at` of the old file."""

    at: int
    removed: list[PatchLine]
    added: list[PatchLine]


@dataclass
class PlacedHunk:
    hunk: PatchHunk
    placement: Placement

    @cached_property
    def changes(self) -> list[LineChange]:
        lines, shift = iter(self.hunk.changed_lines), self.placement.start - self.hunk.hunk.start
        changes = []
        for edit in self.hunk.hunk.edits:
            removed = [next(lines) for _ in range(edit.start, edit.end)]
            changes.append(
                LineChange(edit.start + shift, removed, [next(lines) for _ in edit.lines])
            )
        return changes

    def as_conflict(self, cause: str, source: bytes) -> "PlacedHunk":
        owners = outline(source).owners or [""]
        test = owners[min(self.changes[0].at, len(owners) - 1)]
        return PlacedHunk(self.hunk, Placement("conflict", self.placement.start, test, cause=cause))


def place(file: FilePatch, source: bytes) -> tuple[list[PlacedHunk], list[str]]:
    """Where each hunk goes, and notes for the user. Raises BadDiff if the patch is malformed."""
    same_file = bool(file.blobs and blob_id(source).startswith(file.blobs[0]))
    placements = place_hunks([each.hunk for each in file.hunks], source, same_file=same_file)
    placed = _without_overlaps(list(map(PlacedHunk, file.hunks, placements)), source)
    is_whole = bool(
        file.blobs and blob_id(apply(source, fitting(placed))).startswith(file.blobs[1])
    )
    was_altered = same_file and not is_whole
    if not is_whole:
        for each in placed:
            _refuse_if_malformed(each, file.unended_line, source, was_altered)

    notes = ["it was edited, or lost whole hunks, after git wrote it"] if was_altered else []
    if file.blobs and source and not same_file:
        notes.append("it was made on another version of the file, and was placed by its context")
    fit = [each for each in placed if each.placement.state == "fits"]
    if tests := list(dict.fromkeys(each.placement.test for each in fit if each.placement.test)):
        notes.append(
            "check the tests that were chosen by their lines alone, as the hunks do not name "
            f"them: {listed(tests, SHOWN_TESTS)}"
        )
    for each in fit:
        hunk, placement = each.hunk, each.placement
        if hunk.repair.missing != (0, 0):
            notes.append(f"line {hunk.number}: the counts are wrong; the whole hunk was applied")
        if placement.fuzz:
            notes.append(f"line {hunk.number}: applied with fuzz {placement.fuzz}")
    return placed, notes


def fitting(placed: Sequence[PlacedHunk]) -> list[LineChange]:
    """The changes of the hunks that fit, in the order of the file."""
    changes = (c for each in placed if each.placement.state == "fits" for c in each.changes)
    return sorted(changes, key=lambda change: (change.at, len(change.removed)))


def apply(source: bytes, changes: list[LineChange]) -> bytes:
    """Added lines end as the file's own do, however the patch was saved."""
    old = lines_of(source)
    ending = b"\r\n" if old and old[0].endswith(b"\r\n") else b"\n"
    if old and not old[-1].endswith(b"\n") and changes and changes[-1].at >= len(old):
        old[-1] += ending
    new: list[bytes] = []
    done = 0
    for change in changes:
        new += old[done : change.at]
        done = change.at + len(change.removed)
        for line in change.added:
            is_last = change is changes[-1] and line is change.added[-1] and done >= len(old)
            if is_last and not line.end:
                new.append(line.text)
            else:
                new.append(line.text + (ending if old else line.end or ending))
    return b"".join(new + old[done:])


def without_syntax_errors(
    placed: list[PlacedHunk], source: bytes, error: CompileError
) -> list[PlacedHunk]:
    """Turn the hunks that break the file into conflicts. Those of one test stay together."""
    cause = f"with it, the file does not compile: {error}"
    by_test = defaultdict(list)
    for each in placed:
        if each.placement.state == "fits":
            by_test[each.as_conflict(cause, source).placement.test].append(each)

    def compiling(groups: list[list[PlacedHunk]], taken: list[PlacedHunk]) -> list[PlacedHunk]:
        trial = taken + [each for group in groups for each in group]
        if not syntax_error(apply(source, fitting(trial))):
            return trial
        half = len(groups) // 2
        return compiling(groups[half:], compiling(groups[:half], taken)) if half else taken

    good = {each.hunk.number for each in compiling(list(by_test.values()), [])}
    bad = {each.hunk.number for group in by_test.values() for each in group} - good
    return [each.as_conflict(cause, source) if each.hunk.number in bad else each for each in placed]


def _without_overlaps(placed: list[PlacedHunk], source: bytes) -> list[PlacedHunk]:
    """Two hunks can fit the same lines if upstream removed one of two twins."""
    pairs = [(c, each) for each in placed if each.placement.state == "fits" for c in each.changes]
    pairs.sort(key=lambda pair: (pair[0].at, len(pair[0].removed)))
    bad = set()
    for (first, one), (second, other) in pairwise(pairs):
        if first.at + len(first.removed) > second.at or first.at == second.at:
            distance = other.hunk.hunk.start - one.hunk.hunk.start
            if distance == other.placement.start - one.placement.start:
                number = (second.removed or second.added)[0].number
                raise BadDiff(number, "two hunks change the same place. Make one hunk of them")
            bad |= {one.hunk.number, other.hunk.number}
    if not bad:
        return placed
    cause = "another hunk of the patch fits the same lines"
    rest = [each.as_conflict(cause, source) if each.hunk.number in bad else each for each in placed]
    return _without_overlaps(rest, source)


def _refuse_if_malformed(
    placed: PlacedHunk, unended_line: int, source: bytes, was_altered: bool
) -> None:
    hunk, (missing, beyond_counts, is_last) = placed.hunk, placed.hunk.repair
    if placed.placement.state == "fits":
        if is_last and _is_cut_short(placed, unended_line, source, was_altered):
            raise BadDiff(
                hunk.lines[-1].number,
                "the patch seems to be cut short here. If it is whole, fix the counts of"
                f" line {hunk.number} and end it with a newline",
            )
    else:
        only_context = missing[0] == missing[1] <= CONTEXT and hunk.lines[-1].sign == " "
        if is_last and max(missing) > 0 and not only_context:
            raise BadDiff(hunk.number, "this hunk is cut short. Get the whole patch")
        if 0 < beyond_counts <= hunk.changed_lines[-1].number:
            raise BadDiff(
                hunk.number,
                f"this hunk does not match upstream, and goes past its counts at line "
                f"{beyond_counts}. If an `@@` line is missing there, put it back",
            )


def _is_cut_short(placed: PlacedHunk, unended_line: int, source: bytes, was_altered: bool) -> bool:
    hunk, last = placed.hunk, placed.hunk.lines[-1]
    lines = lines_of(source)
    end = placed.placement.start + len(hunk.hunk.before)
    old, new = hunk.repair.missing
    is_whole_line = (
        last.sign != "+" and b"".join(lines[end - 1 : end]).rstrip() == last.text.rstrip()
    )
    if last.number == unended_line and not is_whole_line:
        return True
    if old > 0:  # unless an editor only took blank context lines off the end
        rest = [line.strip() for line in lines[end : end + old]]
        return was_altered or old != new or old > CONTEXT or len(rest) < old or any(rest)
    if new > 0:  # unless the context is whole, and an added line was struck out by hand
        return any(line.sign != " " for line in hunk.lines[-CONTEXT:]) or end >= len(lines)
    return False
