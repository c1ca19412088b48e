"""Builds the entries that keep an unapplied hunk or edit on record."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

from porter.importing.apply_patch import LineChange, PlacedHunk
from porter.importing.line_accounting import CLOSED, CONFLICT, KEPT, LineResult, PartResult
from porter.importing.patch_files import HandMadePart
from porter.patching.diffs import CONTEXT, Diff
from porter.patching.edits import Edit
from porter.porting.conflict_places import as_text
from porter.syntax.outline import lines_of
from porter.workspace.conflict_record import RecordedConflict


def reason_for(name: str) -> str:
    return f"Imported from {name}"


def of_change(name: str, placed: PlacedHunk, change: LineChange) -> RecordedConflict:
    """Each change of a hunk is a conflict of its own, so that its markers hold little else."""
    hunk, placement = placed.hunk, placed.placement
    removed, added = change.removed, change.added
    edit = Edit(
        change.at,
        change.at + len(removed),
        tuple(line.text for line in added),
        placement.test,
        reason_for(name),
    )
    number = (removed or added)[0].number
    return _of_edit(name, number, edit, hunk.hunk.before, placement.start, placement.cause)


def of_whole_patch(part: HandMadePart, cause: str) -> list[RecordedConflict]:
    """For a patch that cannot be tried on its file at all."""
    file = part.file
    if file.deletes or file.is_link or not file.hunks:
        return [RecordedConflict(part.name, file.number, cause)]
    name, reason = part.name, reason_for(part.name)
    found = []
    for hunk in file.hunks:
        lines = tuple(line.sign + line.decoded for line in hunk.lines)
        found.append(RecordedConflict(name, hunk.number, cause, "", hunk.hunk.start, reason, lines))
    return found


def of_edit(
    name: str, edit: Edit, base: bytes, cause: str, results: list[LineResult]
) -> tuple[RecordedConflict, list[LineResult]]:
    """The entry for an edit of `base`, and the patch's lines with those of the edit marked."""
    conflict = _of_edit(name, 1, edit, lines_of(base), 0, cause)
    changed = {(line[0], line[1:].strip()) for line in conflict.hunk if line[0] != " "}
    marked = [
        each._replace(kind=CONFLICT)
        if each.kind == KEPT and (each.line.sign, each.line.decoded.strip()) in changed
        else each
        for each in results
    ]
    numbers = (new.line.number for old, new in zip(results, marked, strict=True) if old != new)
    return replace(conflict, line=next(numbers, 1)), marked


def of_stored_edits(
    name: str, diff: Diff, failed: Iterable[tuple[Edit, str]]
) -> list[RecordedConflict]:
    found = []
    for edit, cause in failed:
        hunk = next(each for each in reversed(diff.hunks) if each.start <= edit.start)
        found.append(_of_edit(name, hunk.number, edit, hunk.before, hunk.start, cause))
    return found


def updated_record(
    recorded: Sequence[RecordedConflict], results: Sequence[PartResult], whole: Collection[str]
) -> list[RecordedConflict]:
    """The conflicts of the patches that are imported `whole` replace their old ones.

    A conflict that was closed stays closed, and is taken out of `results`.
    """
    # A patch has another name if it is imported from another folder, so its lines count too.
    new = {(each.test, _content(each)) for result in results for each in result.conflicts}
    record = [
        each
        for each in recorded
        if each.closed
        or not each.is_imported
        or not (each.patch in whole or (each.test, _content(each)) in new)
    ]
    closed = defaultdict(list)
    for each in record:
        if each.closed:
            closed[_content(each)].append(each)
    for result in results:
        # A patch can have the same change twice. Then the line tells which one was closed.
        lines = {each.line for each in recorded if each.closed}
        for conflict in sorted(result.conflicts, key=lambda each: each.line not in lines):
            if closed[_content(conflict)]:
                result.conflicts.remove(conflict)
                reason = closed[_content(conflict)].pop(0).closed
                result.notes.append(f"line {conflict.line}: closed earlier: {reason}")
        if not result.conflicts:
            result.lines = [
                each._replace(kind=CLOSED) if each.kind == CONFLICT else each
                for each in result.lines
            ]
        record += result.conflicts
    return sorted(record, key=lambda each: (each.patch, each.line))


def _content(conflict: RecordedConflict) -> tuple[str, ...]:
    return conflict.hunk or (conflict.cause,)


def _of_edit(
    name: str, number: int, edit: Edit, lines: Sequence[bytes], top: int, cause: str
) -> RecordedConflict:
    """`lines` are those around the edit, and start at line `top` of the file."""
    start, end = edit.start - top, edit.end - top
    above = lines[max(start - CONTEXT, 0) : start]
    hunk = (
        *as_text(above, " "),
        *as_text(lines[start:end], "-"),
        *as_text(edit.lines, "+"),
        *as_text(lines[end : end + CONTEXT], " "),
    )
    return RecordedConflict(
        name, number, cause, edit.test, max(edit.start - len(above), 0), edit.reason, hunk
    )
