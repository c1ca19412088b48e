"""Turns the conflicts of a merge into entries of the record, and finds their places again."""

from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher

from porter.patching.conflicts import ConflictBlock
from porter.patching.diffs import CONTEXT
from porter.patching.edits import changes
from porter.patching.hunk_matching import DRIFT, HunkMatcher
from porter.patching.merge import Merged
from porter.syntax.outline import Outline, lines_of
from porter.workspace.conflict_record import ConflictPlace, Lines, RecordedConflict
from porter.workspace.layout import MANUAL_SUFFIX


def entries_for(path: str, merged: Merged) -> list[RecordedConflict]:
    lines = lines_of(merged.final)
    return [entry_for(path, block, place_of(block, lines)) for block in merged.blocks]


def entry_for(path: str, block: ConflictBlock, place: ConflictPlace | None) -> RecordedConflict:
    hunk = whole_hunk(block.base, block.edited)
    return RecordedConflict(
        path + MANUAL_SUFFIX, 0, block.cause, block.test, block.start, block.reason, hunk, place
    )


def place_of(block: ConflictBlock, lines: Sequence[bytes]) -> ConflictPlace | None:
    if not block.has_place:
        return None
    above = lines[max(block.start - CONTEXT, 0) : block.start]
    below = lines[block.end : block.end + CONTEXT]
    return ConflictPlace(as_text(above), as_text(block.now), as_text(below))


def as_text(lines: Iterable[bytes], sign: str = "") -> Lines:
    return tuple(sign + line.rstrip(b"\r\n").decode(errors="surrogateescape") for line in lines)


def whole_hunk(old: Sequence[bytes], new: Sequence[bytes]) -> Lines:
    """A diff with every line of both sides."""
    hunk: list[str] = []
    done = 0
    for edit in changes(old, new):
        hunk += as_text(old[done : edit.start], " ") + as_text(old[edit.start : edit.end], "-")
        hunk += as_text(edit.lines, "+")
        done = edit.end
    return (*hunk, *as_text(old[done:], " "))


class ConflictLocator:
    """Finds where recorded conflicts are in a file, which may have changed since."""

    def __init__(self, text: Outline) -> None:
        self._text = text
        self._lines = as_text(text.lines)
        self._matcher = HunkMatcher(b"".join(_comparable(line) + b"\n" for line in text.lines))
        self._ending = b"\r\n" if text.lines and text.lines[0].endswith(b"\r\n") else b"\n"

    def block(self, conflict: RecordedConflict) -> ConflictBlock:
        """If the place is not known, the block is at a line that is near it."""
        hunk = [
            (line[:1], line[1:].encode(errors="surrogateescape") + self._ending)
            for line in conflict.hunk
        ]
        if conflict.is_imported:
            guess = _Guess(conflict, hunk, self._text, self._matcher)
            place, has_place = guess.place, guess.is_known
            base, edited = guess.sides(self._text.lines[place])
        else:
            found = self._find(conflict)
            place, has_place = found or self._near(conflict), found is not None
            base, edited = ([line for sign, line in hunk if sign != other] for other in "+-")
        now = self._text.lines[place]
        cause = "" if conflict.is_imported else conflict.cause
        test, reason = conflict.test, conflict.reason
        return ConflictBlock(
            place.start, place.stop, test, reason, cause, edited, base, now, has_place
        )

    def _near(self, conflict: RecordedConflict) -> slice:
        scope = self._text.scopes.get(conflict.test) or self._text.scopes[""]
        at = conflict.near if scope.start <= conflict.near <= scope.end else scope.end
        return slice(at, at)

    def _find(self, conflict: RecordedConflict) -> slice | None:
        """The one place that fits. Equal lines in another test do not count."""
        if conflict.place is None:
            return None
        scope = self._text.scopes.get(conflict.test) or self._text.scopes[""]
        for attempt, places in enumerate(self._candidates(conflict.place)):
            if attempt == 0 and (unmoved := [p for p in places if p.start == conflict.near]):
                return unmoved[0]
            if inside := [p for p in places if p.start <= scope.end and scope.start <= p.stop]:
                return inside[0] if len(inside) == 1 else None
        return None

    def _candidates(self, place: ConflictPlace) -> Iterator[list[slice]]:
        """Where all of the recorded lines are, and then where two of their three parts are."""
        size = len(place.now)
        starts, ends = {0}, {len(self._lines)}  # with no line around it, the file ends there
        if place.above:
            starts = {at + len(place.above) for at in self._occurrences(place.above)}
        if place.below:
            ends = self._occurrences(place.below)
        same = sorted(self._occurrences(place.now))
        yield [slice(at, at + size) for at in same if at in starts and at + size in ends]
        if any(map(str.strip, place.now)):
            yield [slice(at, at + size) for at in same if at in starts or at + size in ends]
        if len(starts) == len(ends) == 1 and min(starts) <= min(ends):
            yield [slice(min(starts), min(ends))]

    def _occurrences(self, wanted: Lines) -> set[int]:
        lines, size = self._lines, len(wanted)
        return {at for at in range(len(lines) - size + 1) if lines[at : at + size] == wanted}


def _comparable(line: bytes) -> bytes:
    """An imported hunk has upstream's lines, and the file has the ported ones."""
    return line.strip().lower().replace(b"cuda", b"npu")


class _Guess:
    """The lines of the file that stand where an imported hunk's changed lines would be."""

    def __init__(
        self,
        conflict: RecordedConflict,
        lines: list[tuple[str, bytes]],
        text: Outline,
        matcher: HunkMatcher,
    ) -> None:
        self.lines = lines
        old = [_comparable(line) for sign, line in self.lines if sign != "+"]
        signs = "".join(sign for sign, _ in self.lines)
        self.above = len(signs) - len(signs.lstrip())  # context lines that are not shown
        self.below = len(signs) - len(signs.rstrip())

        scope = text.scopes.get(conflict.test)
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
