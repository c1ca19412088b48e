"""Where one hand edit goes in a new version of its class or test."""

import subprocess
import tempfile
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate
from pathlib import Path

from porter.patching.edits import Edit, changes, lines_of, splice
from porter.patching.hand_edits import scoped_changes
from porter.syntax.outline import Outline

REACH = 10  # lines on each side of an edit that git is shown; keeps the work linear
_SELF_CONTAINED = (b"@", b"def ", b"async def ", b"class ", b"import ", b"from ")


def git_merge(
    base: Sequence[bytes], ours: Sequence[bytes], theirs: Sequence[bytes]
) -> bytes | None:
    """The three-way merge of git, or None if it conflicts."""
    with tempfile.TemporaryDirectory() as folder:
        sides = {"ours": ours, "base": base, "theirs": theirs}
        for name, lines in sides.items():
            Path(folder, name).write_bytes(b"".join(lines))
        done = subprocess.run(["git", "merge-file", "-p", *sides], cwd=folder, capture_output=True)
    return None if done.returncode else done.stdout


def line_by_line(lines: Sequence[bytes], edit: Edit) -> Iterator[Edit]:
    """An edit that only retouches each of its lines, as one edit a line."""

    def retouched(old: bytes, new: bytes) -> bool:
        same_indent = len(old) - len(old.lstrip()) == len(new) - len(new.lstrip())
        return same_indent and SequenceMatcher(None, old[:200], new[:200]).ratio() > 0.6

    old = lines[edit.start : edit.end]
    if len(old) > 1 and not edit.growth and all(map(retouched, old, edit.lines)):
        for at, line in enumerate(edit.lines, edit.start):
            yield Edit(at, at + 1, (line,), edit.test, edit.reason)
    else:
        yield edit


class Region:
    """A scope in the old file and its counterpart in the new one."""

    def __init__(self, old: Outline, new: Outline, old_name: str, new_name: str) -> None:
        self.old, self.new, self.scope = old.lines, new.lines, old.scopes[old_name]
        found = scoped_changes(old, new, old_name, new_name)
        self.changes = [part for change in found for part in line_by_line(old.lines, change)]
        self._starts = [change.start for change in self.changes]
        self._ends = [change.end for change in self.changes]
        offset = new.scopes[new_name].start - self.scope.start
        self._offsets = list(accumulate((c.growth for c in self.changes), initial=offset))

    def near(self, start: int, end: int) -> tuple[list[Edit], slice, slice]:
        """The changes that touch these lines, and the old and new lines that they all cover."""
        first, after = bisect_left(self._ends, start), bisect_right(self._starts, end)
        touching = self.changes[first:after]
        if touching:
            start, end = min(start, touching[0].start), max(end, touching[-1].end)
        new = slice(start + self._offsets[first], end + self._offsets[after])
        return touching, slice(start, end), new

    def land(self, edit: Edit) -> list[Edit] | None:
        """The edit as edits to the new file: none if it is needless, None if it conflicts."""
        reach = max(self.scope.start, edit.start - REACH), min(self.scope.end, edit.end + REACH)
        nearby, old, new = self.near(*reach)
        if not nearby:
            return [edit.moved(new.start - old.start)]
        ours = splice(self.old[old], [edit.moved(-old.start)])
        if self._already_made(edit):
            return []
        merged = git_merge(self.old[old], ours, self.new[new])
        beside = self._beside(edit)
        if merged is None:
            return [beside] if beside else None
        if beside and b"".join(splice(self.new[new], [beside.moved(-new.start)])) == merged:
            return [beside]  # the same text, without a new diff sliding it over repeated lines
        return [
            Edit(new.start + made.start, new.start + made.end, made.lines, edit.test, edit.reason)
            for made in changes(self.new[new], lines_of(merged))
        ]

    def _already_made(self, edit: Edit) -> bool:
        """Whether a larger change of upstream's, or of a rule's, includes this edit."""
        touching, _, new = self.near(edit.start, edit.end)
        removed = sum(max(0, min(c.end, edit.end) - max(c.start, edit.start)) for c in touching)
        if not touching or removed < edit.end - edit.start:
            return False
        if not edit.lines:
            return not any(change.lines for change in touching if change.overlaps(edit))
        added = b"\n" + b"".join(self.new[new])
        still_there = set(self.old[edit.start : edit.end]).intersection(self.new[new])
        return b"\n" + b"".join(edit.lines) in added and not still_there - set(edit.lines)

    def _beside(self, edit: Edit) -> Edit | None:
        """Git conflicts on neighbouring lines too, though each side changed lines of its own."""
        touching, _, _ = self.near(edit.start, edit.end)
        done = bisect_right(self._ends, edit.start)
        if edit.start < edit.end:
            if any(change.overlaps(edit) for change in touching):
                return None
            return edit.moved(self._offsets[done])
        rivals = [c for c in touching if c.overlaps(edit) or c.start == c.end]
        if not rivals:
            return edit.moved(self._offsets[done])
        # Two additions at one place have no order, which a new test or an import does not mind.
        code = (line.lstrip() for line in edit.lines)
        first = next((line for line in code if line and not line.startswith(b"#")), b"")
        if not first.startswith(_SELF_CONTAINED):
            return None
        rival = bisect_left(self._starts, rivals[0].start)
        if first.startswith((b"import ", b"from ")):
            return edit.moved(rivals[0].start - edit.start + self._offsets[rival])
        return edit.moved(rivals[0].end - edit.start + self._offsets[rival + 1])
