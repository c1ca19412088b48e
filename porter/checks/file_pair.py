"""Follows lines from one version of a file to another."""

from bisect import bisect_right
from functools import cached_property

from porter.patching.edits import Edit, changes
from porter.patching.hand_edits import positions
from porter.syntax.outline import lines_of


class LineMap:
    """Lines count from 1. The texts are compared only when a line is asked for."""

    def __init__(self, old: bytes, new: bytes) -> None:
        self._texts = old, new

    @cached_property
    def edits(self) -> list[Edit]:
        return changes(*map(lines_of, self._texts))

    @cached_property
    def _old_starts(self) -> list[int]:
        return [edit.start for edit in self.edits]

    @cached_property
    def _new_starts(self) -> list[int]:
        return [at for _, at in positions(self.edits)]

    def new_line(self, line: int) -> int:
        """Where an old line is now, or where it was taken out."""
        at = bisect_right(self._old_starts, line - 1) - 1
        if at < 0:
            return line
        edit, top = self.edits[at], self._new_starts[at]
        if line > edit.end:
            return line - edit.end + top + len(edit.lines)
        return top + max(1, min(line - edit.start, len(edit.lines)))

    def old_line(self, line: int) -> int:
        """Where a new line was, or the line that it was added after."""
        at = bisect_right(self._new_starts, line - 1) - 1
        if at < 0:
            return line
        edit, top = self.edits[at], self._new_starts[at]
        if line > top + len(edit.lines):
            return line - top - len(edit.lines) + edit.end
        return max(1, min(edit.start + line - top, edit.end))


class Pair(LineMap):
    """A file as upstream has it and as it is ported."""

    def __init__(self, path: str, upstream: bytes, final: bytes) -> None:
        super().__init__(upstream, final)
        self.path, self.upstream, self.final = path, upstream, final

    final_line = LineMap.new_line
    upstream_line = LineMap.old_line
