"""Decides where each hunk goes in a file that may differ from the one it was made on.

`patch` takes the match that is nearest to the hunk's line number. Tests repeat each other, so that
can be another test. Here a line number counts only together with other evidence.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cache, cached_property
from typing import Literal, NamedTuple

from porter.patching.diffs import Hunk
from porter.patching.edits import splice
from porter.patching.hunk_matching import DRIFT, HunkMatcher, is_stored
from porter.plural import listed


class Placement(NamedTuple):
    """`start` is the hunk's first line in the file. For a conflict, it is the best guess."""

    state: Literal["fits", "already made", "conflict"]
    start: int
    test: str = ""  # for a conflict, and for a hunk that only its context ties to this test
    fuzz: int = 0
    cause: str = ""


def place_hunks(
    hunks: Sequence[Hunk], source: bytes, *, same_file: bool = False
) -> list[Placement]:
    """`same_file` says that a blob id proves the hunks to be made on this very text."""
    file = HunkMatcher(source)
    if same_file and all(file.has_at(hunk.before, hunk.start) for hunk in hunks):
        return [Placement("fits", hunk.start) for hunk in hunks]
    order = sorted(range(len(hunks)), key=lambda number: hunks[number].start)
    placements = _Placer([hunks[number] for number in order], file, same_file).run()
    return [placement for _, placement in sorted(zip(order, placements, strict=True))]


class _Candidates:
    """Where the hunks of one shape fit. A file with many twins has many such hunks."""

    def __init__(self, hunk: Hunk, file: HunkMatcher, same_file: bool) -> None:
        self.hunk, self.file = hunk, file
        if hunk.before:
            self.starts, self.fuzz = file.matches(hunk)
        else:  # only its line number says where it goes
            is_sure = (same_file or not file.lines) and file.has_at([], hunk.start)
            self.starts, self.fuzz = [hunk.start] if is_sure else [], 0
        self.start_set = set(self.starts)

    @cached_property
    def tests(self) -> list[str]:
        return list(dict.fromkeys(self.file.test_at(self.hunk, at) for at in self.starts))

    def likely(self, taken: set[int]) -> list[int]:
        """The places that no other hunk changes, and of those the ones under git's heading."""
        free = [at for at in self.starts if taken.isdisjoint(_changed_rows(self.hunk, at))]
        return [at for at in free if self.file.has_heading(self.hunk, at)] or free

    @cached_property
    def already_made(self) -> int | None:
        """Where the file has the hunk's new lines. That must be in the hunk's own test."""
        hunk, file = self.hunk, self.file
        new = splice(hunk.before, [edit.moved(-hunk.start) for edit in hunk.edits])
        made = file.exact_matches(hunk, new) if hunk.before else []
        if is_stored(hunk):
            made = made if hunk.edits[0].test in file.outline.scopes else []
        else:
            made = [
                at for at in made if file.names_its_test(hunk, at) or not file.test_at(hunk, at)
            ]
        # At the end of a file, the context of an addition is still there once it is made.
        only_context = made == self.starts and len(new) > len(hunk.before)
        return made[0] if made and (not self.starts or self.fuzz or only_context) else None


class _Placer:
    """Hunks are known by their index in `hunks`, which is in the order of the old file."""

    def __init__(self, hunks: list[Hunk], file: HunkMatcher, same_file: bool) -> None:
        self.hunks, self.file, self.same_file = hunks, file, same_file
        self.matches: list[_Candidates] = []
        by_shape: dict[Hashable, _Candidates] = {}
        for hunk in hunks:
            if (shape := file.shape(hunk)) not in by_shape:
                by_shape[shape] = _Candidates(hunk, file, same_file)
            self.matches.append(by_shape[shape])
        self.failed: dict[int, Placement] = {}
        self.starts: dict[int, int] = {}

    def run(self) -> list[Placement]:
        for index, found in enumerate(self.matches):
            if found.already_made is not None:
                self.failed[index] = Placement("already made", found.already_made)
        self._choose()
        if rejected := self._find_lookalikes():
            self.failed |= rejected
            self._choose()  # again, since a rejected hunk is no evidence for its neighbours
        exact = self._exactly_placed()
        return [self._placement(index, exact) for index in range(len(self.hunks))]

    def _choose(self) -> None:
        left = [index for index in range(len(self.hunks)) if index not in self.failed]
        self.starts = {}
        for index in left:
            found, numbered = self.matches[index], self.hunks[index].start
            if self.same_file and numbered in found.start_set:
                self.starts[index] = numbered
            elif len(found.starts) == 1:
                self.starts[index] = found.starts[0]
        self._place_repeated_edits()
        self._choose_among_twins(left, step=-1)
        self._choose_among_twins(left[::-1], step=1)

    def _is_undecided(self, index: int) -> bool:
        if index in self.starts or index in self.failed or is_stored(self.hunks[index]):
            return False
        return len(self.matches[index].starts) > 1

    def _exactly_placed(self) -> list[int]:
        return [index for index in sorted(self.starts) if not self.matches[index].fuzz]

    def _expected(self, index: int, exact: list[int]) -> list[int]:
        """Where the hunk would be if it had moved as far as the hunks before and after it."""
        at = bisect_left(exact, index)
        before, after = exact[max(at - 1, 0) : at], [i for i in exact[at : at + 2] if i != index]
        shifts = [self._shift(other) for other in before] or [0]
        shifts += [self._shift(other) for other in after[:1]]
        return [self.hunks[index].start + shift for shift in shifts]

    def _shift(self, index: int) -> int:
        return self.starts[index] - self.hunks[index].start

    def _find_lookalikes(self) -> dict[int, Placement]:
        """The only match may be in a twin, if the test that was meant has changed a little."""
        exact, taken = self._exactly_placed(), self._taken_rows()
        rejected = {}
        for index, start in self.starts.items():
            hunk, expected = self.hunks[index], self._expected(index, exact)
            if is_stored(hunk) or set(expected) == {start} or self.file.names_its_test(hunk, start):
                continue
            rivals = self._lookalikes(hunk, start, expected)
            rival = next((at for at in rivals if taken.isdisjoint(_changed_rows(hunk, at))), None)
            if rival is not None:
                found, meant = (self.file.test_at(hunk, at) for at in (start, rival))
                cause = f"it fits in {_shown(found)}, but may be meant for {_shown(meant)}"
                rejected[index] = Placement("conflict", rival, meant, cause=cause)
            elif not hunk.heading and self._has_left_its_test(hunk, start, expected):
                test = self.file.test_at(hunk, start)
                cause = f"it fits in {test}, but does not name that test, and its line is elsewhere"
                rejected[index] = Placement("conflict", start, test, cause=cause)
        return rejected

    def _has_left_its_test(self, hunk: Hunk, start: int, expected: list[int]) -> bool:
        """Then upstream may have deleted that test, and a plain hunk has nothing else to go by."""
        test = self.file.test_at(hunk, start)
        if self.file.outline.scopes[test].is_class:
            return False
        row = hunk.edits[0].start - hunk.start
        return start not in expected and all(self.file.owner(at + row) != test for at in expected)

    def _taken_rows(self) -> set[int]:
        """The lines that the placed hunks change. No other hunk can be meant for those."""
        placed = ((self.hunks[index], self.starts[index]) for index in self._exactly_placed())
        return {row for hunk, start in placed for row in _changed_rows(hunk, start)}

    def _lookalikes(self, hunk: Hunk, start: int, expected: list[int]) -> list[int]:
        """The places in other tests that have most of the hunk's lines, the likeliest first."""
        file = self.file
        test = file.test_at(hunk, start)
        # Lines of the next test say nothing: upstream may have put a twin between the two.
        own = [
            line if file.owner(start + number) == test else b""
            for number, line in enumerate(hunk.before)
        ]
        size = sum(bool(line.strip()) for line in own)
        moved = min(abs(start - place) for place in expected)
        rivals = []
        for at, count in file.similar(own).items():
            distance = min(abs(at - place) for place in expected)
            if distance <= DRIFT and moved:
                is_alike = 2 * count >= size
            elif distance <= DRIFT:
                is_alike = count == size
            else:
                is_alike = distance < moved and count >= max(size - 1, 2)
            if is_alike and abs(at - start) > DRIFT and file.test_at(hunk, at) != test:
                rivals.append((distance, at))
        return [at for _, at in sorted(rivals) if file.heading_allows(hunk, at)]

    def _place_repeated_edits(self) -> None:
        """If the patch makes the same edit in every twin, it does not matter which is which."""
        by_shape = defaultdict(list)
        groups: dict[tuple[tuple[int, ...], Hashable], list[int]] = defaultdict(list)
        for index in filter(self._is_undecided, range(len(self.hunks))):
            by_shape[self.matches[index]].append(index)
        for found, indexes in by_shape.items():
            edits = tuple(edit.moved(-found.hunk.start) for edit in found.hunk.edits)
            groups[tuple(found.starts), edits] += indexes
        for (starts, _), indexes in groups.items():
            if len(starts) == len(indexes):
                self.starts.update(zip(sorted(indexes), starts, strict=True))

    def _choose_among_twins(self, indexes: list[int], step: int) -> None:
        """Use the hunk next to each one, which is `step` away in the patch, or git's heading."""
        taken = self._taken_rows()
        likely = cache(lambda found: found.likely(taken))
        for index in filter(self._is_undecided, indexes):
            start = self._in_step_with(index + step, index)
            if start is not None and taken.isdisjoint(_changed_rows(self.hunks[index], start)):
                self.starts[index] = start
            elif len(starts := likely(self.matches[index])) == 1:
                self.starts[index] = starts[0]

    def _in_step_with(self, other: int, index: int) -> int | None:
        """Tests are added and reordered, so a distance holds only within one test."""
        if other not in self.starts:
            return None
        hunk = self.hunks[index]
        start = hunk.start + self._shift(other)
        if start not in self.matches[index].start_set:
            return None
        rows = range(self.starts[other], self.starts[other] + len(self.hunks[other].before))
        return start if self.file.test_at(hunk, start) in map(self.file.owner, rows) else None

    def _placement(self, index: int, exact: list[int]) -> Placement:
        file, hunk, found = self.file, self.hunks[index], self.matches[index]
        if index in self.failed:
            return self.failed[index]
        if index in self.starts:
            start = self.starts[index]
            test = file.test_at(hunk, start)
            is_certain = self.same_file or not test or file.names_its_test(hunk, start)
            return Placement("fits", start, "" if is_certain else test, found.fuzz)
        expected = self._expected(index, exact)[0]
        if starts := found.starts:
            cause = f"it fits in {len(starts)} places, in {listed([*map(_shown, found.tests)], 3)}"
        elif hunk.before:
            cause = "its context has changed"
            similar = file.similar(hunk.before)
            allowed = {at: n for at, n in similar.items() if file.heading_allows(hunk, at)}
            most = max(allowed.values(), default=0)
            if 2 * most < sum(bool(line.strip()) for line in hunk.before):
                return Placement("conflict", expected, cause=cause)
            starts = [at for at, count in allowed.items() if count == most]
        else:
            cause = "it has no context, and no blob id shows that it was made on this file"
        after = bisect_left(starts, expected)
        nearest = starts[max(after - 1, 0) : after + 1]
        guess = min(nearest, key=lambda at: abs(at - expected), default=expected)
        return Placement("conflict", guess, file.test_at(hunk, guess), cause=cause)


def _changed_rows(hunk: Hunk, start: int) -> list[int]:
    edits = (edit.moved(start - hunk.start) for edit in hunk.edits)
    return [row for edit in edits for row in range(edit.start, max(edit.end, edit.start + 1))]


def _shown(test: str) -> str:
    return test or "the top level of the file"
