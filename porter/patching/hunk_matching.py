"""Finds every place where the lines of a hunk are in a file, exactly or nearly."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import NamedTuple

from porter.patching.diffs import Hunk
from porter.syntax.outline import Outline, lines_of, outline
from porter.syntax.test_ids import leaf, parent, with_parents

FUZZ = 2  # context lines that may differ on each side, as for `patch`
DRIFT = 3  # how far a line may be from its place in a hunk, and still count as similar
COMMON = 200  # a line that a file has more often than this says nothing about a place
# A hunk is only a piece of a file, so the outline cannot tell which of its lines are definitions.
DEFINITION = re.compile(rb"\s*(?:async\s+)?(?:def|class)\s+(\w+)")
_GIT_HEADING = re.compile(rb"[A-Za-z_$]")  # the lines that git shows after `@@`, by default


class Matches(NamedTuple):
    starts: list[int]
    fuzz: int = 0


class HunkMatcher:
    """The file that is being patched. Spaces at the end of a line do not count."""

    def __init__(self, source: bytes) -> None:
        self._source = source
        self._raw_lines = lines_of(source)

    @cached_property
    def lines(self) -> list[bytes]:
        return [line.rstrip() for line in self._raw_lines]

    @cached_property
    def outline(self) -> Outline:
        return outline(self._source)

    @cached_property
    def _rows(self) -> dict[bytes, list[int]]:
        rows = defaultdict(list)
        for row, line in enumerate(self.lines):
            rows[line].append(row)
        return dict(rows)

    def has_at(self, wanted: Sequence[bytes], start: int) -> bool:
        there = self._raw_lines[start : start + len(wanted)]
        return 0 <= start <= len(self._raw_lines) and _stripped(there) == _stripped(wanted)

    def shape(self, hunk: Hunk) -> Hashable:
        """Hunks of the same shape make the same edits and fit in the same places."""
        edits = tuple(edit.moved(-hunk.start) for edit in hunk.edits)
        named = DEFINITION.match(hunk.heading or b"")
        needs_its_number = not hunk.before or (
            named and named[1].decode() not in self._defined_names
        )
        return tuple(hunk.before), edits, hunk.heading, hunk.start if needs_its_number else None

    def matches(self, hunk: Hunk) -> Matches:
        """Where the hunk fits, with the least fuzz that fits anywhere."""
        old = _stripped(hunk.before)
        for above, below in _context_to_ignore(hunk):
            kept = old[above : len(old) - below]
            if kept and (any(kept) or kept == old):
                starts = [at - above for at in self._find(kept)]
                starts = [at for at in starts if self._is_near_its_tests(old, at)]
                if starts := [at for at in starts if self.heading_allows(hunk, at)]:
                    return Matches(starts, max(above, below))
        return Matches([])

    def exact_matches(self, hunk: Hunk, wanted: Sequence[bytes]) -> list[int]:
        """Where these lines are, in the class or test that the hunk is for."""
        found = self._find(_stripped(wanted)) if wanted else []
        return [at for at in found if self.heading_allows(hunk, at)]

    def similar(self, wanted: Sequence[bytes]) -> dict[int, int]:
        """For each place that has some of these lines about where they should be, how many."""
        starts = [
            {row - number for row in rows}
            for number, line in enumerate(_stripped(wanted))
            if line and len(rows := self._rows.get(line, ())) <= COMMON
        ]
        counts: Counter[int] = Counter()
        for own in starts:
            counts.update({at + by for at in own for by in range(-DRIFT, DRIFT + 1)})
        return {at: counts[at] for at in sorted(set().union(*starts))}

    def owner(self, row: int) -> str:
        owners = self.outline.owners
        return owners[min(max(row, 0), len(owners) - 1)] if owners else ""

    def test_at(self, hunk: Hunk, start: int) -> str:
        """The test that the hunk would change if it started at this line."""
        edit = hunk.edits[0]
        row = start + edit.start - hunk.start
        first = next((line for line in edit.lines if line.strip()), b"")
        if edit.start == edit.end and 0 < row <= len(self.lines):
            above = self.outline.scopes[self.owner(row - 1)]
            header = self.lines[above.line]
            if not above.is_class and first.startswith(header[: -len(header.lstrip())] + b" "):
                return above.name  # the lines are added at its end
        return self.owner(row)

    def names_its_test(self, hunk: Hunk, start: int) -> bool:
        """Whether the hunk has the `def` line of the test that it would change."""
        scope = self.outline.scopes[self.test_at(hunk, start)]
        return not scope.is_class and self.lines[scope.line] in _stripped(hunk.before)

    def home(self, hunk: Hunk) -> str:
        """The test that a stored hunk names or, as it may be adding that test, the class."""
        name = hunk.edits[0].test
        while name not in self.outline.scopes:
            name = parent(name)
        return name

    def has_heading(self, hunk: Hunk, start: int) -> bool:
        """Whether git would give the hunk its heading if it started at this line."""
        above = bisect_left(self._heading_rows, start)
        line = self.lines[self._heading_rows[above - 1]] if above else b""
        return line.startswith(hunk.heading) if hunk.heading else False

    def heading_allows(self, hunk: Hunk, start: int) -> bool:
        """A hunk that is headed by a class or a function belongs under no other."""
        lead = hunk.edits[0].start - hunk.start
        if is_stored(hunk):
            scope = self.outline.scopes[self.home(hunk)]
            # The edit may start among the blank lines above its test.
            return scope.start - 2 <= start + lead <= scope.end
        heading = hunk.heading or b""
        named = DEFINITION.match(heading)
        if not named or self.has_heading(hunk, start) or self.has_heading(hunk, start + lead):
            return True
        first_changed = hunk.before[lead : hunk.edits[0].end - hunk.start] or hunk.edits[0].lines
        if any(line[:1].strip() for line in (*hunk.before[:lead], first_changed[0])):
            return True  # its own context shows that it has left that class
        name = named[1].decode()
        is_cut_short = named.end() == len(heading)  # as git does with a long heading
        for above in self._names_above(start) | self._names_above(start + lead):
            if above.startswith(name) if is_cut_short else above == name:
                return True
        if name in self._defined_names:
            return False
        return start == hunk.start or self.names_its_test(hunk, start)  # the class was renamed

    @cached_property
    def _heading_rows(self) -> list[int]:
        return [row for row, line in enumerate(self.lines) if _GIT_HEADING.match(line)]

    @cached_property
    def _defined_names(self) -> set[str]:
        return set(map(leaf, self.outline.scopes))

    @cached_property
    def _definitions(self) -> list[tuple[int, str]]:
        return [(scope.line, name) for name, scope in self.outline.scopes.items()]

    def _names_above(self, row: int) -> set[str]:
        """The last class or function that is defined above this line, and those around it."""
        count = bisect_right(self._definitions, row - 1, key=lambda each: each[0])
        return set(map(leaf, with_parents(self._definitions[max(count - 1, 0)][1])))

    def _is_near_its_tests(self, old: list[bytes], start: int) -> bool:
        """A test that the context names may be off by a few lines, but not somewhere else."""
        return all(
            any(abs(row - start - number) <= FUZZ for row in self._rows[line])
            for number, line in enumerate(old)
            if line.lstrip().startswith(b"def test") and line in self._rows
        )

    def _find(self, wanted: list[bytes]) -> list[int]:
        rarest = min(range(len(wanted)), key=lambda n: len(self._rows.get(wanted[n], ())))
        starts = (row - rarest for row in self._rows.get(wanted[rarest], ()))
        return [at for at in starts if at >= 0 and self.lines[at : at + len(wanted)] == wanted]


def is_stored(hunk: Hunk) -> bool:
    """Whether the hunk is from a stored diff, whose heading names its test."""
    return hunk.heading is None


def _stripped(lines: Sequence[bytes]) -> list[bytes]:
    return [line.rstrip() for line in lines]


def _context_to_ignore(hunk: Hunk) -> list[tuple[int, int]]:
    """How many context lines to ignore above and below, fewest first."""
    if is_stored(hunk):
        return [(0, 0)]
    leading = hunk.before[: hunk.edits[0].start - hunk.start]
    trailing = hunk.before[hunk.edits[-1].end - hunk.start :]
    # A change belongs to the definition below it only if no blank line lies between them.
    attached = next((n for n, line in enumerate(trailing) if not line.strip()), len(trailing))
    most_above = _spare(leading, leading)
    most_below = _spare(trailing[::-1], trailing[:attached])
    pairs = [(above, below) for above in range(most_above + 1) for below in range(most_below + 1)]
    return sorted(pairs, key=lambda pair: (max(pair), sum(pair)))


def _spare(outermost_first: list[bytes], naming: list[bytes]) -> int:
    """Fuzz leaves one line of context, and never ignores the line that names the test."""
    spare = outermost_first[:-1][:FUZZ]
    needed = (n for n, line in enumerate(spare) if line in naming and DEFINITION.match(line))
    return next(needed, len(spare))
