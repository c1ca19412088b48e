"""Puts a file's stored hand edits on top of what the rules give now."""

from porter.patching.diffs import NO_FILE, apply
from porter.patching.edits import blob_id
from porter.patching.merge import Layout, Merged, carry, whole_file_conflict
from porter.patching.merge_without_base import place
from porter.syntax.outline import outline
from porter.workspace.stored_diffs import StoredFile


def rebuild(stored: StoredFile, ruled: bytes | None) -> Merged | None:
    """The file as it should be, or None if there should be none."""
    manual = stored.manual
    if manual is None:
        return None if ruled is None else Merged(ruled, ())
    if manual.old_id == blob_id(ruled):
        return Merged(*apply(manual, ruled))
    if manual.old_id == NO_FILE:
        if stored.final == ruled or not manual.edits:
            return Merged(ruled or b"", (), dropped=manual.edits)
        cause = "upstream has a file of this name now"
        return whole_file_conflict(b"", manual.edits, ruled or b"", cause)
    if ruled is not None and stored.ruled is not None:
        return carry(stored.ruled, stored.edits, ruled, same_upstream=stored.current)
    if ruled is not None:
        return place(manual, ruled)
    cause = "upstream no longer has this file"
    if stored.ruled is not None:
        return whole_file_conflict(stored.ruled, stored.edits, b"", cause)
    layout = Layout(outline(b""))
    for hunk in manual.hunks:
        layout.conflict(hunk.edits, hunk.before, hunk.start, slice(0, 0), cause, has_place=False)
    return layout.merged([])
