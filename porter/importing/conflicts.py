"""Builds the entries that keep an unapplied hunk or edit on record."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from porter.importing.apply_patch import LineChange, PlacedHunk
from porter.importing.line_accounting import CLOSED, CONFLICT, KEPT, LineResult, PartResult
from porter.importing.patch_files import HandMadePart
from porter.patching.diffs import CONTEXT, Diff
from porter.patching.edits import Edit, splice
from porter.patching.merge import Merged, syntax_error
from porter.syntax.outline import lines_of
from porter.workspace.conflict_record import ImportConflict


def reason_for(name: str) -> str:
    return f"Imported from {name}"


def of_change(name: str, placed: PlacedHunk, change: LineChange) -> ImportConflict:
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


def of_whole_patch(part: HandMadePart, cause: str) -> list[ImportConflict]:
    """For a patch that cannot be tried on its file at all."""
    file = part.file
    if file.deletes or file.is_link or not file.hunks:
        return [ImportConflict(part.name, file.number, cause)]
    name, reason = part.name, reason_for(part.name)
    found = []
    for hunk in file.hunks:
        lines = tuple(line.sign + _text(line.text) for line in hunk.lines)
        found.append(ImportConflict(name, hunk.number, cause, "", hunk.hunk.start, reason, lines))
    return found


def of_edit(
    name: str, edit: Edit, base: bytes, cause: str, results: list[LineResult]
) -> tuple[ImportConflict, list[LineResult]]:
    """The entry for an edit of `base`, and the patch's lines with those of the edit marked."""
    conflict = _of_edit(name, 1, edit, lines_of(base), 0, cause)
    changed = {(line[0], line[1:].strip()) for line in conflict.hunk if line[0] != " "}
    marked = [
        each._replace(kind=CONFLICT)
        if each.kind == KEPT and (each.line.sign, _text(each.line.text).strip()) in changed
        else each
        for each in results
    ]
    numbers = (new.line.number for old, new in zip(results, marked, strict=True) if old != new)
    return replace(conflict, line=next(numbers, 1)), marked


def of_stored_edits(
    name: str, diff: Diff, failed: Iterable[tuple[Edit, str]]
) -> list[ImportConflict]:
    found = []
    for edit, cause in failed:
        hunk = next(each for each in reversed(diff.hunks) if each.start <= edit.start)
        found.append(_of_edit(name, hunk.number, edit, hunk.before, hunk.start, cause))
    return found


def split(
    merged: Merged, edits: Sequence[Edit], target: bytes
) -> tuple[Merged, Sequence[tuple[Edit, str]]]:
    """What is left of a merge of `edits` into `target` without its conflicts, and the conflicts."""
    if not merged.conflicts:
        return merged, ()
    clean = [each for each in merged.edits if not b"".join(each.lines[:1]).startswith(b"<<<<<<< ")]
    text = b"".join(splice(lines_of(target), clean))
    if clean and syntax_error(text) and not syntax_error(target):
        cause = "some of the edits conflict, and the file does not compile with only the others"
        return Merged(target, ()), [(edit, cause) for edit in edits]
    return Merged(text, clean), merged.conflicts


def updated_record(
    recorded: Sequence[ImportConflict], results: Sequence[PartResult]
) -> list[ImportConflict]:
    """The conflicts of these patches replace their old ones.

    A conflict that was closed stays closed, and is taken out of `results`.
    """
    names = {result.name for result in results}
    # A patch has another name if it is imported from another folder, so its lines count too.
    new = {_content(each) for result in results for each in result.conflicts}
    record = [
        each
        for each in recorded
        if each.closed or not (each.patch in names or _content(each) in new)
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


def _content(conflict: ImportConflict) -> tuple[str, ...]:
    return conflict.hunk or (conflict.cause,)


def _of_edit(
    name: str, number: int, edit: Edit, lines: Sequence[bytes], top: int, cause: str
) -> ImportConflict:
    """`lines` are those around the edit, and start at line `top` of the file."""
    start, end = edit.start - top, edit.end - top
    above = lines[max(start - CONTEXT, 0) : start]
    hunk = (
        *_signed(" ", above),
        *_signed("-", lines[start:end]),
        *_signed("+", edit.lines),
        *_signed(" ", lines[end : end + CONTEXT]),
    )
    return ImportConflict(
        name, number, cause, edit.test, max(edit.start - len(above), 0), edit.reason, hunk
    )


def _signed(sign: str, lines: Iterable[bytes]) -> list[str]:
    return [sign + _text(line.rstrip(b"\r\n")) for line in lines]


def _text(line: bytes) -> str:
    return line.decode(errors="surrogateescape")
