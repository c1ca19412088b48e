"""Follows lines from one version of a file to another.

A row counts from 0, as in an `Edit`. A line counts from 1, as in `ast` and in a finding.
"""

from bisect import bisect_right
from collections.abc import Sequence

from porter.patching.edits import Edit, changes
from porter.patching.hand_edits import positions
from porter.syntax.outline import lines_of


class LineMap:
    """An old text and the edits that make the new one."""

    def __init__(self, old: bytes | None, edits: Sequence[Edit]) -> None:
        self.old, self.edits = lines_of(old), edits
        self.old_starts = [edit.start for edit in edits]
        self.new_starts = [at for _, at in positions(edits)]

    @classmethod
    def between(cls, old: bytes | None, new: bytes | None) -> "LineMap":
        return cls(old, changes(lines_of(old), lines_of(new)))

    def new_range(self, index: int) -> range:
        """The rows that an edit has in the new text."""
        return range(self.new_starts[index], self.new_starts[index] + len(self.edits[index].lines))

    def removing(self, old_row: int) -> int | None:
        """The index of the edit that replaces or removes a row."""
        index = bisect_right(self.old_starts, old_row) - 1
        return index if index >= 0 and old_row < self.edits[index].end else None

    def adding(self, new_row: int) -> int | None:
        """The index of the edit that writes a row."""
        index = bisect_right(self.new_starts, new_row) - 1
        return index if index >= 0 and new_row in self.new_range(index) else None

    def new_row(self, old_row: int) -> int:
        """Where an old row is now, or where it was taken out."""
        index = bisect_right(self.old_starts, old_row) - 1
        if index < 0:
            return old_row
        edit, added = self.edits[index], self.new_range(index)
        if old_row >= edit.end:
            return added.stop + old_row - edit.end
        return added.start + min(old_row - edit.start, max(len(added) - 1, 0))

    def new_line(self, old_line: int) -> int:
        return self.new_row(old_line - 1) + 1

    def old_line(self, new_line: int) -> int:
        """Where a new line was, or the line that it was added after."""
        index = bisect_right(self.new_starts, new_line - 1) - 1
        if index < 0:
            return new_line
        edit, added = self.edits[index], self.new_range(index)
        if new_line > added.stop:
            return edit.end + new_line - added.stop
        return max(1, min(edit.start + new_line - added.start, edit.end))
