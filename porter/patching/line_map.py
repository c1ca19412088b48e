"""Follows lines from one version of a file to another.

A row counts from 0, as in an `Edit`. A line counts from 1, as in `ast` and in a finding.
"""

from bisect import bisect_right
from collections.abc import Sequence

from porter.patching.edits import Edit, changes, splice
from porter.patching.hand_edits import positions, scoped_changes
from porter.syntax.outline import lines_of, outline


class LineMap:
    """An old text and the edits that make the new one."""

    def __init__(self, old: bytes | None, edits: Sequence[Edit]) -> None:
        self.old, self.edits = lines_of(old), edits
        self.old_starts = [edit.start for edit in edits]
        self.new_starts = [at for _, at in positions(edits)]

    @classmethod
    def between(cls, old: bytes | None, new: bytes | None) -> "LineMap":
        return cls(old, changes(lines_of(old), lines_of(new)))

    @classmethod
    def by_scope(cls, old: bytes | None, new: bytes | None) -> "LineMap":
        """As `porter save` compares: a line of one test never pairs up with one of another."""
        return cls(old, scoped_changes(outline(old or b""), outline(new or b"")))

    def line_by_line(self) -> "LineMap":
        """The same, with one edit for each line where an edit keeps the number of lines."""
        edits: list[Edit] = []
        for edit in self.edits:
            rows = enumerate(edit.lines, edit.start)
            edits += [edit] if edit.growth else (Edit(at, at + 1, (line,)) for at, line in rows)
        return LineMap(b"".join(self.old), edits)

    def then(self, later: "LineMap") -> "LineMap":
        """These edits and the `later` ones in one step. Only edits that share a row are joined.

        A fresh diff of the first and the last text would pair up other lines than the edits did.
        """
        if not later.edits:
            return self
        # Rows of the middle text, and by how much the first and the later edit make it longer.
        rows = map(self.new_range, range(len(self.edits)))
        parts = [(r.start, r.stop, e.growth, 0) for r, e in zip(rows, self.edits, strict=True)]
        parts += [(edit.start, edit.end, 0, edit.growth) for edit in later.edits]
        joined: list[tuple[int, int, int, int]] = []
        for start, end, first, second in sorted(parts):
            if joined and start < joined[-1][1]:
                start, other_end, other_first, other_second = joined.pop()
                end, first, second = max(end, other_end), first + other_first, second + other_second
            joined.append((start, end, first, second))
        new, edits = splice(later.old, later.edits), []
        behind = ahead = 0
        for start, end, first, second in joined:
            old_rows = slice(start - behind, end - behind - first)
            lines = new[start + ahead : end + ahead + second]
            if lines != self.old[old_rows]:  # a later edit may undo an earlier one
                edits.append(Edit(old_rows.start, old_rows.stop, tuple(lines)))
            behind, ahead = behind + first, ahead + second
        return LineMap(b"".join(self.old), edits)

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
