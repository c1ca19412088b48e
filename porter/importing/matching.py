"""Every place where a hunk fits a file, with little fuzz and under the class that it names."""

import re
from collections import defaultdict
from typing import NamedTuple

from porter.importing.patch_reader import Hunk, Line, Misfit, Refused
from porter.patching.edits import lines_of
from porter.syntax.outline import outline

FUZZ = 2  # context lines that may differ on each side, as for patch
DEFINITION = re.compile(rb"(\s*)(?:async\s+)?(?:def|class)\s+(\w+)")
HEADING = re.compile(rb"[A-Za-z_$]")  # the lines that git heads a hunk with, by default
REDO = "Make this hunk again on the present upstream"


class Matches(NamedTuple):
    starts: list[int]
    fuzz: int


class _Above(NamedTuple):
    """Indexes of the nearest lines of each kind, at or above some line; -1 for none."""

    heading: int = -1
    top: int = -1  # a top-level class or function
    definition: int = -1


class Text:
    """The file that is being patched. Spaces at the end of a line do not count."""

    def __init__(self, source: bytes):
        self.lines = [line.rstrip() for line in lines_of(source)]
        self._source = source
        self._where = defaultdict(list)
        self._names = set()
        self._above = [_Above()]  # by the number of lines that come before
        above = _Above()
        for index, line in enumerate(self.lines):
            self._where[line].append(index)
            if HEADING.match(line):
                above = above._replace(heading=index)
            if found := DEFINITION.match(line):
                self._names.add(found[2])
                above = above._replace(definition=index, top=above.top if found[1] else index)
            self._above.append(above)

    def matches(self, hunk: Hunk) -> Matches:
        """Where the hunk fits, with the least fuzz that fits anywhere."""
        old = [line.text.rstrip() for line in hunk.side("-")]
        if not old and hunk.start <= len(self.lines):
            return Matches([hunk.start], 0)
        for before, after in _trims(hunk):
            kept = old[before : len(old) - after]
            if kept and (any(kept) or kept == old):
                starts = [at - before for at in self._find(kept)]
                starts = [at for at in starts if self._is_near_its_tests(old, at)]
                if starts := [at for at in starts if self.may_mean(hunk, at)]:
                    return Matches(starts, max(before, after))
        raise _mismatch(hunk)

    def fits_as_numbered(self, hunk: Hunk) -> bool:
        old = [line.text.rstrip() for line in hunk.side("-")]
        fits = bool(old) and self.lines[hunk.start : hunk.start + len(old)] == old
        return fits and self.may_mean(hunk, hunk.start)

    def has_heading(self, hunk: Hunk, start: int) -> bool:
        heading = self._before(start).heading
        return heading >= 0 and self.lines[heading].startswith(hunk.heading.encode() or b"\n")

    def test_at(self, hunk: Hunk, start: int) -> str:
        owners = outline(self._source).owners
        return owners[min(max(hunk.changes(start)[0].at, 0), len(owners) - 1)]

    def _is_near_its_tests(self, old: list[bytes], start: int) -> bool:
        """A test that the context names may be off by a few lines, but not somewhere else."""
        return all(
            any(abs(row - start - n) <= FUZZ for row in self._where[line])
            for n, line in enumerate(old)
            if line.lstrip().startswith(b"def test") and line in self._where
        )

    def _before(self, index: int) -> _Above:
        return self._above[min(max(index, 0), len(self.lines))]

    def _find(self, wanted: list[bytes]) -> list[int]:
        rarest = min(range(len(wanted)), key=lambda n: len(self._where.get(wanted[n], ())))
        starts = (index - rarest for index in self._where.get(wanted[rarest], ()))
        return [at for at in starts if at >= 0 and self.lines[at : at + len(wanted)] == wanted]

    def may_mean(self, hunk: Hunk, start: int) -> bool:
        """A hunk that is headed by a class or function belongs under no other."""
        named = DEFINITION.match(hunk.heading.encode())
        lead = hunk.changes(0)[0].at
        if not named or any(line.text[:1].strip() for line in hunk.lines[: lead + 1]):
            return True  # or its own context shows that it has left that class
        # git cuts a long heading short.
        whole = named.end() < len(hunk.heading)
        for index in (*self._before(start), *self._before(start + lead)):
            found = DEFINITION.match(self.lines[index]) if index >= 0 else None
            if found and (found[2] == named[2] if whole else found[2].startswith(named[2])):
                return True
        return start == hunk.start and named[2] not in self._names  # it was renamed


def _trims(hunk: Hunk) -> list[tuple[int, int]]:
    """How many context lines to ignore before and after, fewest first."""
    signs = "".join(line.sign for line in hunk.lines)
    leading = hunk.lines[: len(signs) - len(signs.lstrip())]
    trailing = hunk.lines[len(signs.rstrip()) :]
    # A change belongs to the definition below it only if no blank line lies between them.
    attached = next((n for n, line in enumerate(trailing) if not line.text.strip()), len(trailing))
    before = _spare(leading, leading)
    after = _spare(trailing[::-1], trailing[:attached])
    trims = [(b, a) for b in range(before + 1) for a in range(after + 1)]
    return sorted(trims, key=lambda trim: (max(trim), sum(trim)))


def _spare(outermost_first: list[Line], naming: list[Line]) -> int:
    """Fuzz leaves one line of context, and never ignores the line that names the test."""
    spare = outermost_first[:-1][:FUZZ]
    needed = (n for n, line in enumerate(spare) if line in naming and DEFINITION.match(line.text))
    return next(needed, len(spare))


def _mismatch(hunk: Hunk) -> Refused:
    if hunk.last and max(hunk.missing) > 0:
        return Refused(hunk.number, "this hunk is cut short. Get the whole patch")
    if max(hunk.missing) < 0:
        return Refused(
            hunk.number,
            "this hunk does not match upstream, and outruns its counts at line "
            f"{hunk.side('-')[hunk.counts[0]].number}. If an `@@` line is missing there, put it "
            "back; if not, make the hunk again",
        )
    return Misfit(hunk.number, f"this hunk does not match upstream. {REDO}")
