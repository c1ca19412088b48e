"""Puts a file's stored hand edits on top of what the rules give now."""

from porter.patching.diffs import NO_FILE, apply
from porter.patching.edits import blob_id
from porter.patching.merge import Layout, Merged, carry
from porter.patching.merge_without_base import place
from porter.syntax.outline import lines_of, outline
from porter.workspace.stored_diffs import StoredFile


def rebuild(stored: StoredFile, ruled: bytes | None) -> Merged | None:
    """The file as it should be, or None if there should be none."""
    manual = stored.manual
    if manual is None:
        return None if ruled is None else Merged(ruled, ())
    if manual.old_id == blob_id(ruled):
        return Merged(*apply(manual, ruled))
    layout = Layout(outline(ruled or b""))
    everything = slice(0, len(layout.new.lines))
    if manual.old_id == NO_FILE:
        if stored.final == ruled or not manual.edits:
            return Merged(ruled or b"", (), dropped=manual.edits)
        layout.conflict(manual.edits, [], 0, everything, "upstream has a file of this name now")
    elif ruled is None:
        cause = "upstream no longer has this file"
        if stored.ruled is not None:
            layout.conflict(list(stored.edits), lines_of(stored.ruled), 0, everything, cause)
        else:
            for hunk in manual.hunks:
                layout.conflict(
                    hunk.edits, hunk.before, hunk.start, everything, cause, has_place=False
                )
    elif stored.ruled is None:
        return place(manual, ruled)
    else:
        return carry(stored.ruled, stored.edits, ruled, same_upstream=stored.current)
    return layout.merged([])
