"""Shows the open conflicts of an import as conflict markers in `generated/`.

The markers are in no stored diff. They are added whenever the file is written, and `save` takes
off those that were left alone, so a file can be resolved a little at a time.
"""

import re
import zlib
from bisect import bisect_left
from collections.abc import Sequence
from difflib import SequenceMatcher

from porter.patching.conflicts import MarkedConflict, find_conflicts, marked
from porter.patching.edits import Edit, splice
from porter.patching.hunk_matching import DRIFT, HunkMatcher
from porter.syntax.outline import lines_of, outline, statements
from porter.workspace.conflict_record import ImportConflict, close_conflicts, open_conflicts
from porter.workspace.layout import Workspace
from porter.workspace.ledger import Record, kept

_TAG = re.compile(r"\[line \d+, \w{4}\]")


def with_import_markers(workspace: Workspace, path: str, text: bytes) -> bytes:
    conflicts = [conflict for conflict in open_conflicts(workspace, path) if conflict.hunk]
    if not conflicts:
        return text
    lines = lines_of(text)
    if lines and not lines[-1].endswith(b"\n"):
        lines[-1] += b"\n"
    matcher = HunkMatcher(b"".join(_comparable(line) + b"\n" for line in lines))
    starts = [first for first, _ in statements(text)] + [len(lines)]
    found = [(_Guess(conflict, text, matcher), conflict) for conflict in conflicts]
    blocks: list[Edit] = []
    for guess, conflict in sorted(found, key=lambda pair: pair[0].place.start):
        done = blocks[-1].end if blocks else 0
        place, has_place = guess.place, guess.is_known and guess.place.start >= done
        if not has_place:
            at = starts[bisect_left(starts, max(place.start, done))]
            place = slice(at, at)
        edits = [Edit(0, 0, (), conflict.test, _label(conflict))]
        blocks.append(marked(edits, *guess.sides(lines[place]), lines, place, has_place=has_place))
    return b"".join(splice(lines, blocks))


class ShownConflicts:
    """The open conflicts whose markers were in the file when porter last wrote it."""

    def __init__(self, workspace: Workspace, path: str, record: Record | None) -> None:
        self.workspace, self.path = workspace, path
        self.conflicts = open_conflicts(workspace, path)
        has_record = path in workspace.files_with_conflict_record
        written = kept(workspace, record.written) if record and has_record else None
        self._written = written or b""

    def without_markers(self, text: bytes) -> bytes:
        lines = lines_of(self._written)
        for block in find_conflicts(self._written):
            if _TAG.search(block.reason):
                text = text.replace(
                    b"".join(lines[block.start : block.end]), b"".join(block.now), 1
                )
        return text

    def close_resolved(self, text: bytes, reason: str) -> int:
        """Close the conflicts whose markers are no longer in `text`, and say how many."""
        tags = ((each, _tag(each).encode()) for each in self.conflicts)
        resolved = [each for each, tag in tags if tag in self._written and tag not in text]
        close_conflicts(self.workspace, self.path, resolved, reason)
        return len(resolved)


def _label(conflict: ImportConflict) -> str:
    origin = "" if conflict.patch in conflict.reason else f", from {conflict.patch}"
    return " ".join(f"{conflict.reason}{origin} {_tag(conflict)}".split())


def is_shown_by(conflict: ImportConflict, markers: MarkedConflict) -> bool:
    return _tag(conflict) in markers.reason


def _tag(conflict: ImportConflict) -> str:
    """Tells the markers of one conflict from those of another."""
    checksum = zlib.crc32(ascii(conflict.identity).encode()) & 0xFFFF
    return f"[line {conflict.line}, {checksum:04x}]"


def _comparable(line: bytes) -> bytes:
    """A hunk has upstream's lines, and the file has the ported ones."""
    return line.strip().lower().replace(b"cuda", b"npu")


class _Guess:
    """The lines of the file that stand where a hunk's changed lines would be."""

    def __init__(self, conflict: ImportConflict, text: bytes, matcher: HunkMatcher) -> None:
        ending = b"\r\n" if text.partition(b"\n")[0].endswith(b"\r") else b"\n"
        self.lines = [
            (line[:1], line[1:].encode(errors="surrogateescape") + ending) for line in conflict.hunk
        ]
        old = [_comparable(line) for sign, line in self.lines if sign != "+"]
        signs = "".join(sign for sign, _ in self.lines)
        self.above = len(signs) - len(signs.lstrip())  # context lines that are not shown
        self.below = len(signs) - len(signs.rstrip())

        scope = outline(text).scopes.get(conflict.test)
        similar = matcher.similar(old)
        inside = [at for at in similar if scope and scope.start <= at + self.above <= scope.end]
        inside = [at for at in inside if 2 * similar[at] >= sum(map(bool, old))]
        fallback = scope.start - self.above if scope and scope.name else conflict.near
        start = min(
            inside, key=lambda at: (-similar[at], abs(at - conflict.near)), default=fallback
        )
        at = min(max(start + self.above, 0), len(matcher.lines))
        self.place, self.is_known = slice(at, at), not old and not matcher.lines
        if inside:
            top = max(start - DRIFT, 0)
            self._align(old, matcher.lines[top : start + len(old) + DRIFT], top)

    def _align(self, old: list[bytes], window: list[bytes], top: int) -> None:
        """Widen the changed lines until the file agrees with the hunk at both ends."""
        runs = SequenceMatcher(None, old, window, autojunk=False).get_matching_blocks()[:-1]
        first, end = self.above, len(old) - self.below
        starts = [(min(first, a + size), b - a) for a, b, size in runs if a <= first]
        ends = [(max(end, a), b - a) for a, b, size in runs if a + size >= end]
        if starts and ends:
            (first, shift), (end, end_shift) = starts[-1], ends[0]
            if first + shift <= end + end_shift:
                self.above, self.below = first, len(old) - end
                self.place = slice(top + first + shift, top + end + end_shift)
                self.is_known = True

    def sides(self, now: Sequence[bytes]) -> tuple[list[bytes], list[bytes]]:
        """The hunk's old and new lines. Its context is shown as the rules have ported it."""
        ported = {(_comparable(line), len(line) - len(line.lstrip())): line for line in now}
        old, new = [], []
        for sign, line in self.lines[self.above : len(self.lines) - self.below]:
            shown = ported.get((_comparable(line), len(line) - len(line.lstrip())), line)
            if sign != "+":
                old.append(shown)
            if sign != "-":
                new.append(line if sign == "+" else shown)
        return old, new
