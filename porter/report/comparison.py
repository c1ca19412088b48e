"""Cuts the lines to show out of two versions of a file."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Sequence

from porter.patching.edits import Edit, changes
from porter.patching.hand_edits import positions
from porter.report.model import Span
from porter.syntax.outline import lines_of

CONTEXT = 3
_LONGEST_REMOVAL = 80  # lines of one change that an excerpt shows


def texts(lines: Sequence[bytes]) -> list[str]:
    return [line.decode(errors="replace").rstrip("\r\n").removeprefix("\ufeff") for line in lines]


class Comparison:
    """An old text and the edits that make the new one. Lines count from 0."""

    def __init__(self, old: bytes | None, edits: Sequence[Edit]) -> None:
        self.old, self.edits = lines_of(old), edits
        self.new_starts = [at for _, at in positions(edits)]
        self._old_starts = [edit.start for edit in edits]

    @classmethod
    def between(cls, old: bytes | None, new: bytes | None) -> "Comparison":
        return cls(old, changes(lines_of(old), lines_of(new)))

    def new_range(self, index: int) -> range:
        """The lines that an edit has in the new text."""
        return range(self.new_starts[index], self.new_starts[index] + len(self.edits[index].lines))

    def removing(self, old_line: int) -> int | None:
        """The index of the edit that replaces or removes a line."""
        index = bisect_right(self._old_starts, old_line) - 1
        return index if index >= 0 and old_line < self.edits[index].end else None

    def adding(self, new_line: int) -> int | None:
        """The index of the edit that writes a line."""
        index = bisect_right(self.new_starts, new_line) - 1
        return index if index >= 0 and new_line in self.new_range(index) else None

    def new_line(self, old_line: int) -> int:
        """Where a line is in the new text, or where it was taken out."""
        index = bisect_right(self._old_starts, old_line) - 1
        if index < 0:
            return old_line
        edit, added = self.edits[index], self.new_range(index)
        if old_line >= edit.end:
            return added.stop + old_line - edit.end
        return added.start + min(old_line - edit.start, max(len(added) - 1, 0))

    def with_context(self, wanted: Collection[int] | None = None) -> Iterator[list[Span]]:
        """Each wanted edit with the unchanged lines around it. No line is given twice."""
        done = 0
        for index in range(len(self.edits)) if wanted is None else sorted(wanted):
            if index >= len(self.edits):
                return
            edit, added = self.edits[index], self.new_range(index)
            done = max(done, self.edits[index - 1].end if index else 0)
            following = self._old_starts[index + 1 : index + 2] or [len(self.old)]
            top, room = max(done, edit.start - CONTEXT), following[0] - edit.end
            is_shared = index + 1 < len(self.edits) and (wanted is None or index + 1 in wanted)
            done = edit.end + min(CONTEXT, room // 2 if is_shared else room)
            removed = texts(self.old[edit.start : edit.end])
            yield [
                *self._unchanged(top, edit.start, added.start - edit.start),
                Span(edit.start + 1, added.start + 1, removed, texts(edit.lines)),
                *self._unchanged(edit.end, done, added.stop - edit.end),
            ]

    def excerpt(self, first: int, last: int, old_focus: int = 0) -> list[Span]:
        """These lines of the new text, beside the old ones.

        Of a very long removal, only the lines around `old_focus` are given.
        """
        spans: list[Span] = []
        old_at = shift = 0
        for index in range(max(bisect_left(self.new_starts, first) - 1, 0), len(self.edits)):
            edit, added = self.edits[index], self.new_range(index)
            shift = added.start - edit.start
            if added.start > last:
                last = min(last, added.start)
                break
            spans += self._unchanged(max(old_at, first - shift), edit.start, shift)
            if added.stop > first or added.start == first:
                top = min(old_focus - _LONGEST_REMOVAL // 2, edit.end - _LONGEST_REMOVAL)
                top = max(edit.start, top)
                removed = texts(self.old[top : min(edit.end, top + _LONGEST_REMOVAL)])
                skipped = max(first - added.start, 0)
                kept = texts(edit.lines[skipped : last - added.start])
                spans.append(Span(top + 1, added.start + skipped + 1, removed, kept))
            old_at, shift = edit.end, added.stop - edit.end
        return [*spans, *self._unchanged(max(old_at, first - shift), last - shift, shift)]

    def _unchanged(self, first: int, last: int, shift: int) -> list[Span]:
        lines = texts(self.old[first : max(last, 0)])
        return [Span(first + 1, first + shift + 1, lines, None)] if lines else []
