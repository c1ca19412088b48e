"""Shows the open conflicts on record as conflict markers in `generated/`.

The markers are in no stored diff. They are added whenever the file is written, and `save` takes
off those that were left alone, so a file can be resolved a little at a time.
"""

import difflib
import re
import zlib
from bisect import bisect_left
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from porter.patching.conflicts import ConflictBlock, add_markers, find_conflicts, take_sides
from porter.patching.edits import Edit, join_reasons
from porter.porting.conflict_places import ConflictLocator, place_of
from porter.syntax.outline import lines_of, outline, statements
from porter.workspace.conflict_record import (
    Lines,
    RecordedConflict,
    load_conflicts,
    open_conflicts,
    store_conflicts,
)
from porter.workspace.layout import Workspace
from porter.workspace.ledger import Record, kept

_TAG = re.compile(r"\[(?:line \d+, )?\w{4,8}\](?=(?: \(place unknown\))?$)")


def has_markers(conflict: RecordedConflict, file_exists: bool) -> bool:
    """An imported hunk has none if its file is missing, or if it deletes the file."""
    return bool(conflict.hunk) and (file_exists or not conflict.is_imported)


def with_markers(workspace: Workspace, path: str, final: bytes | None) -> bytes | None:
    """What `generated/` has for a file whose diffs give `final`."""
    conflicts = [c for c in open_conflicts(workspace, path) if has_markers(c, final is not None)]
    if not conflicts:
        return final
    text = outline(final or b"")
    locator = ConflictLocator(text)
    starts = [first for first, _ in statements(text.source)] + [len(text.lines)]
    found = [replace(locator.block(each), reason=_label(each)) for each in conflicts]
    blocks: list[ConflictBlock] = []
    # A block with a place goes first, so that one which is only near it cannot push it aside.
    for block in sorted(found, key=lambda each: (not each.has_place, each.start, each.end)):
        if not block.has_place or (blocks and block.start < blocks[-1].end):
            at = starts[bisect_left(starts, block.start)]
            at = next((other.end for other in blocks if other.start < at < other.end), at)
            block = replace(block, start=at, end=at, now=(), has_place=False)
        blocks.append(block)
        blocks.sort(key=lambda each: (each.start, each.end))
    return add_markers(text.source, blocks)


def is_shown_by(conflict: RecordedConflict, markers: ConflictBlock) -> bool:
    return _tag(conflict) in markers.reason


def closed(conflict: RecordedConflict, reason: str) -> RecordedConflict:
    """Only an imported hunk is kept whole, to know it when it is imported again."""
    hunk = conflict.hunk
    if not conflict.is_imported:
        old, new = ([line[1:] for line in hunk if line[:1] != sign] for sign in "+-")
        hunk = short_hunk(old, new)
    return replace(conflict, hunk=hunk, place=None, closed=reason)


def short_hunk(old: Sequence[str], new: Sequence[str]) -> Lines:
    return tuple(difflib.unified_diff(old, new, lineterm=""))[2:]


class ShownConflicts:
    """The conflicts whose markers were in the file when porter last wrote it."""

    def __init__(self, workspace: Workspace, path: str, record: Record | None) -> None:
        self.workspace, self.path = workspace, path
        self._written = (record and kept(workspace, record.written)) or b""
        self.blocks = [each for each in find_conflicts(self._written) if _TAG.search(each.reason)]

    def _untouched(self, text: bytes) -> list[ConflictBlock]:
        written = [replace(block, start=0, end=0) for block in self.blocks]
        return [each for each in find_conflicts(text) if replace(each, start=0, end=0) in written]

    def without_markers(self, text: bytes) -> bytes:
        return take_sides(text, self._untouched(text)) if self.blocks else text

    def resolved_in(self, text: bytes) -> dict[RecordedConflict, ConflictBlock]:
        """The open conflicts whose markers are no longer in `text`."""
        left = {block.reason for block in self._untouched(text)}
        gone = [block for block in self.blocks if block.reason not in left]
        conflicts = open_conflicts(self.workspace, self.path)
        return {each: block for each in conflicts for block in gone if is_shown_by(each, block)}

    def with_reasons(self, edits: Sequence[Edit], text: bytes, reason: str) -> list[Edit]:
        """An edit that resolves a conflict also gets the reason of the edit that did not merge."""
        earlier = [
            ((conflict.test, outline(self._written).owners[block.start]), conflict.reason)
            for conflict, block in self.resolved_in(text).items()
            if not conflict.is_imported
        ]

        def with_earlier(edit: Edit) -> Edit:
            reasons = [why for tests, why in earlier if edit.test in tests]
            return replace(edit, reason=join_reasons([*reasons, edit.reason]))

        return [with_earlier(edit) if reason in edit.reason else edit for edit in edits]

    def update_record(
        self, text: bytes, closing: Mapping[RecordedConflict, RecordedConflict]
    ) -> None:
        """Close these conflicts. The others get the lines that are around their markers now."""
        if not self.blocks:
            return
        untouched = self._untouched(text)
        lines = lines_of(take_sides(text, untouched))
        before = load_conflicts(self.workspace, self.path)
        updated, shift = dict(closing), 0
        for block in untouched:
            start = block.start - shift
            shift += block.end - block.start - len(block.now)
            place = place_of(replace(block, start=start, end=start + len(block.now)), lines)
            for each in before:
                if place and each.place and is_shown_by(each, block):
                    updated[each] = replace(each, place=place)
        if (after := [updated.get(each, each) for each in before]) != before:
            store_conflicts(self.workspace, self.path, after)


def _label(conflict: RecordedConflict) -> str:
    origin = ""
    if conflict.from_other_branch:
        origin = ", from the other branch"
    elif conflict.is_imported and conflict.patch not in conflict.reason:
        origin = f", from {conflict.patch}"
    return " ".join(f"{conflict.reason}{origin} {_tag(conflict)}".split())


def _tag(conflict: RecordedConflict) -> str:
    """Tells the markers of one conflict from those of another."""
    checksum = zlib.crc32(ascii(conflict.identity).encode())
    if conflict.is_imported:
        return f"[line {conflict.line}, {checksum & 0xFFFF:04x}]"
    return f"[{checksum:08x}]"
