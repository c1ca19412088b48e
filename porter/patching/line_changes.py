"""What upstream changed around a hand edit, line by line.

This says where to show a conflict, and whether upstream has made the edit too. It never places
an edit, because a line diff cannot tell one of two equal lines from the other.
"""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import cached_property
from itertools import accumulate

from porter.patching.edits import Edit
from porter.patching.hand_edits import scoped_changes
from porter.syntax.outline import Outline, indent_of


def _is_similar(old: bytes, new: bytes) -> bool:
    return SequenceMatcher(None, old.strip()[:200], new.strip()[:200]).ratio() > 0.5


def line_by_line(lines: Sequence[bytes], edit: Edit) -> Iterator[Edit]:
    """Splits an edit that makes a small change to each of its lines into one edit a line."""
    old = lines[edit.start : edit.end]
    pairs = zip(old, edit.lines, strict=False)
    small = (indent_of(was) == indent_of(now) and _is_similar(was, now) for was, now in pairs)
    if len(old) > 1 and not edit.growth and all(small):
        for at, line in enumerate(edit.lines, edit.start):
            yield Edit(at, at + 1, (line,), edit.test, edit.reason)
    else:
        yield edit


class LineChanges:
    """The changes between a scope in the old file and its counterpart in the new one."""

    def __init__(self, old: Outline, new: Outline, old_name: str, new_name: str) -> None:
        self.old, self.new = old.lines, new.lines
        found = scoped_changes(old, new, old_name, new_name)
        self.changes = [part for change in found for part in line_by_line(old.lines, change)]
        self._starts = [change.start for change in self.changes]
        self._ends = [change.end for change in self.changes]
        offset = new.scopes[new_name].start - old.scopes[old_name].start
        self._offsets = list(accumulate((c.growth for c in self.changes), initial=offset))

    def near(self, start: int, end: int) -> tuple[list[Edit], slice, slice]:
        """The changes that touch these lines, and the old and new lines that they all cover."""
        first, after = bisect_left(self._ends, start), bisect_right(self._starts, end)
        touching = self.changes[first:after]
        if touching:
            start, end = min(start, touching[0].start), max(end, touching[-1].end)
        new = slice(start + self._offsets[first], end + self._offsets[after])
        return touching, slice(start, end), new

    def includes(self, edit: Edit) -> bool:
        """Whether a change of upstream's, or of a rule's, has made this edit already."""
        touching, _, new = self.near(edit.start, edit.end)
        removed = sum(max(0, min(c.end, edit.end) - max(c.start, edit.start)) for c in touching)
        if not touching or removed < edit.end - edit.start:
            return False
        # A line that only moved is neither gone nor new.
        wanted = _counted(edit.lines)
        wanted.subtract(_counted(self.old[edit.start : edit.end]))
        if any(self._growth[line] * count < count * count for line, count in wanted.items()):
            return False
        if edit.lines:
            return b"\n" + b"".join(edit.lines) in b"\n" + b"".join(self.new[new])
        if any(change.lines for change in touching if change.overlaps(edit)):
            return False
        return not any(_is_similar(gone, line) for gone in wanted for line in +self._growth)

    @cached_property
    def _growth(self) -> Counter[bytes]:
        """How many more times each line is in the scope now."""
        growth: Counter[bytes] = Counter()
        for change in self.changes:
            growth.update(_counted(change.lines))
            growth.subtract(_counted(self.old[change.start : change.end]))
        return growth


def _counted(lines: Sequence[bytes]) -> Counter[bytes]:
    return Counter(filter(None, map(bytes.strip, lines)))
