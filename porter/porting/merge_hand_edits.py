"""Merges the hand edits that two git branches have for one file."""

from collections.abc import Callable, Sequence
from itertools import filterfalse

from msgspec.structs import replace

from porter.patching.edits import Edit, join_reasons
from porter.patching.hand_edits import find_hand_edits, positions
from porter.patching.merge import Layout, Merged, carry, whole_file_conflict
from porter.porting.conflict_places import entries_for
from porter.porting.reapply_edits import rebuild
from porter.syntax.outline import outline
from porter.workspace.conflict_record import RecordedConflict
from porter.workspace.stored_diffs import StoredFile

_TAKEN_BACK = "an earlier edit was taken back"


def merge_hand_edits(
    path: str, ruled: bytes | None, base: StoredFile | None, mine: StoredFile, other: StoredFile
) -> tuple[Merged | None, list[RecordedConflict]]:
    """The edits of `ruled` that merged, or None if there is no file, and those that did not.

    `base` is None if it is not known. A side may have been made on another upstream than `ruled`.
    """

    def on_ruled(side: StoredFile) -> Merged:
        return rebuild(side, ruled) or Merged(b"", ())

    ours, theirs = on_ruled(mine), on_ruled(other)
    start = on_ruled(base) if base else None
    # An edit that does not fit `ruled` may still fit what the other branch has made of it.
    has_moved = any(side.conflicts for side in (ours, theirs, start or ours))
    if base and has_moved and not ours.conflicts and (change := _own_change(base, other)):
        merged = _carry(*change, ours.final)
        conflicts = [
            replace(entry, from_other_branch=_has_edit(ours, block.now))
            for entry, block in zip(entries_for(path, merged), merged.blocks, strict=True)
        ]
    elif base and has_moved and not theirs.conflicts and (change := _own_change(base, mine)):
        merged = _carry(*change, theirs.final)
        conflicts = entries_for(path, merged)
    else:
        merged, conflicts = _merge_on_one_upstream(path, start, ours, theirs)
    if ruled is None and not merged.final:
        return None, conflicts
    known = sorted([*theirs.edits, *ours.edits], key=lambda edit: (edit.start, edit.end))
    reason = join_reasons(edit.reason for edit in merged.edits) or _TAKEN_BACK
    return Merged(merged.final, find_hand_edits(ruled, merged.final, reason, known)), conflicts


def _own_change(base: StoredFile, side: StoredFile) -> tuple[bytes, Merged] | None:
    """A branch's file before and after, if that branch stayed on the upstream of the base."""
    if base.ruled is None or base.final is None:
        return None
    if side.manual is None:
        return base.final, Merged(base.ruled, ())
    if side.ruled == base.ruled and side.final is not None:
        return base.final, Merged(side.final, side.edits)
    return None


def _merge_on_one_upstream(
    path: str, start: Merged | None, ours: Merged, theirs: Merged
) -> tuple[Merged, list[RecordedConflict]]:
    """Where the base is not known, an edit that one side lacks may be new or may be taken back."""
    lost_tests = {edit.test for edit, _ in start.conflicts} if start else set()

    def has_base(edit: Edit) -> bool:
        return start is not None and edit.test not in lost_tests

    before = (start or theirs).final
    merged = _carry(before, theirs, ours.final, has_base)
    doubts = Layout(outline(merged.final))
    for edit in filterfalse(has_base, _changes(merged.final, theirs)):
        place = slice(edit.start, edit.end)
        cause = "the branches differ, and porter cannot tell which one changed these lines"
        doubts.conflict([edit], doubts.new.lines[place], edit.start, place, cause)
    clashes = [*entries_for(path, merged), *entries_for(path, doubts.merged([]))]
    unfit = {(e.test, e.hunk): e for side in (theirs, ours) for e in entries_for(path, side)}
    return merged, [*(replace(e, from_other_branch=True) for e in clashes), *unfit.values()]


def _carry(
    before: bytes, after: Merged, onto: bytes, is_wanted: Callable[[Edit], bool] | None = None
) -> Merged:
    """Make one branch's changes to the other branch's file."""
    edits = list(filter(is_wanted, _changes(before, after)))
    if edits and before and bool(after.final) != bool(onto) and onto != before:
        return whole_file_conflict(before, edits, onto, "one branch no longer has this file")
    return carry(before, edits, onto)


def _changes(before: bytes, after: Merged) -> list[Edit]:
    """What turns `before` into `after`. Each change has the reason of the hand edit it is in."""
    stored = [(at, at + len(edit.lines), edit.reason) for edit, at in positions(after.edits)]
    changes = []
    for edit, at in positions(find_hand_edits(before, after.final, "")):
        reasons = (why for start, end, why in stored if start <= at + len(edit.lines) and at <= end)
        changes.append(replace(edit, reason=join_reasons(reasons) or _TAKEN_BACK))
    return changes


def _has_edit(file: Merged, lines: Sequence[bytes]) -> bool:
    return any(line.strip() and line in lines for edit in file.edits for line in edit.lines)
