"""Finds where each hunk of a hand-made patch belongs, and refuses one whose place is in doubt.

`patch` takes the nearest match. Tests repeat each other, so the nearest can be another test.
"""

import math
from bisect import bisect_left, bisect_right
from itertools import pairwise
from typing import NamedTuple

from porter.importing.matching import DEFINITION, REDO, Matches, Text
from porter.importing.reading import Change, FilePatch, Hunk, Misfit, Refused
from porter.patching.edits import blob_id, lines_of

CONTEXT = 3  # lines that git writes on each side


class Placed(NamedTuple):
    changes: list[Change]
    notes: list[str]


def place(file: FilePatch, source: bytes) -> Placed:
    text = Text(source)
    # None: the patch does not say which version of the file it was made on.
    same_file = blob_id(source).startswith(file.blobs[0]) if file.blobs and source else None
    unmoved = same_file is not False and all(map(text.fits_as_numbered, file.hunks))
    matches = [Matches([h.start], 0) if unmoved else text.matches(h) for h in file.hunks]
    sure = [
        (hunk, found.starts[0])
        for hunk, found in zip(file.hunks, matches, strict=True)
        if len(found.starts) == 1 and hunk.side("-")
    ]
    sure.sort(key=lambda pair: pair[0].start)
    starts = [
        _choose(hunk, found.starts, in_order, sure, same_file, text)
        for hunk, found, in_order in zip(file.hunks, matches, _in_order(matches), strict=True)
    ]

    changes = sorted(
        (c for hunk, start in zip(file.hunks, starts, strict=True) for c in hunk.changes(start)),
        key=lambda change: (change.at, len(change.removed)),
    )
    for first, second in pairwise(changes):
        if first.at + len(first.removed) > second.at or first.at == second.at:
            number = (second.removed or second.added)[0].number
            raise Refused(number, "two hunks change the same place. Make one hunk of them")
    whole = bool(file.blobs and blob_id(apply(source, changes)).startswith(file.blobs[1]))
    altered = bool(same_file) and not whole
    if file.hunks and file.hunks[-1].last and not whole:
        _refuse_if_cut(file, starts[-1], text, altered)

    notes = ["it was edited, or lost whole hunks, after git wrote it"] if altered else []
    if same_file is False:
        notes.append("it was made on another version of the file, and was placed by its context")
    for hunk, (_, fuzz) in zip(file.hunks, matches, strict=True):
        if hunk.missing != (0, 0):
            notes.append(f"line {hunk.number}: the counts are wrong; the whole hunk was applied")
        if fuzz:
            notes.append(f"line {hunk.number}: applied with fuzz {fuzz}")
    return Placed(changes, notes)


def apply(source: bytes, changes: list[Change]) -> bytes:
    """Added lines end as the file's own do, however the patch was saved."""
    old = lines_of(source)
    ending = b"\r\n" if old and old[0].endswith(b"\r\n") else b"\n"
    new: list[bytes] = []
    done = 0
    for change in changes:
        new += old[done : change.at]
        new += (line.text + (line.end and ending if old else line.end) for line in change.added)
        done = change.at + len(change.removed)
    new += old[done:]
    ended = (line if line.endswith(b"\n") else line + ending for line in new[:-1])
    return b"".join([*ended, *new[-1:]])


def _in_order(matches: list[Matches]) -> list[list[int]]:
    """Of each hunk's matches, those that leave room for the hunks before it and after it."""
    possible = [found.starts for found in matches]
    for direction in (1, -1):
        limit = -math.inf
        for n in range(len(possible))[::direction]:
            if len(matches[n].starts) > 1:
                possible[n] = [start for start in possible[n] if direction * start > limit]
            limit = min((direction * start for start in possible[n]), default=limit)
    return possible


def _choose(
    hunk: Hunk,
    starts: list[int],
    in_order: list[int],
    sure: list[tuple[Hunk, int]],
    same_file: bool | None,
    text: Text,
) -> int:
    """Pick among a hunk's matches, by the nearest hunks that fit in one place only."""
    if not hunk.side("-") and same_file is False:
        raise Misfit(hunk.number, f"this hunk has no context, and upstream has changed. {REDO}")
    if same_file and hunk.start in starts:
        return hunk.start

    low = bisect_left(sure, hunk.start, key=lambda pair: pair[0].start)
    high = bisect_right(sure, hunk.start, key=lambda pair: pair[0].start)
    above, below = sure[max(low - 1, 0) : low], sure[high : high + 1]
    offsets = [start - other.start for other, start in above + below]
    expected = {hunk.start + offset for offset in offsets or [0]}
    if len(starts) > 1:
        # Line numbers decide only where the hunks on both sides moved alike, or nothing moved.
        steady = len(offsets) == 2 or (same_file is None and not any(offsets))
        if steady and len(expected) == 1 and expected <= set(starts):
            return expected.pop()
        tests = {text.test_at(other, start) for other, start in above + below}
        beside = [at for at in in_order if at in expected and text.test_at(hunk, at) in tests]
        headed = [at for at in in_order if text.has_heading(hunk, at)]
        likely = beside or headed or in_order
        if len(likely) != 1:
            lines = ", ".join(str(start + 1) for start in starts[:5])
            raise Misfit(hunk.number, f"this hunk fits in several places (lines {lines}). {REDO}")
        starts = likely
    if starts[0] not in expected:
        _refuse_if_lookalike(hunk, starts[0], expected, text)
    return starts[0]


def _refuse_if_lookalike(hunk: Hunk, start: int, expected: set[int], text: Text) -> None:
    """The only match may be a twin, if the test that was meant has changed a little."""
    old = [line.text.rstrip() for line in hunk.side("-")]
    if any(DEFINITION.match(line) for line in old):
        return
    telling = [line for line in old if line]
    found = text.test_at(hunk, start)
    for at in expected:
        if text.test_at(hunk, at) != found and text.may_mean(hunk, at):
            rows = range(max(at - CONTEXT, 0), min(at + len(old) + CONTEXT, len(text.lines)))
            near = {text.lines[row] for row in rows if not start <= row < start + len(old)}
            if 2 * sum(line in near for line in telling) >= len(telling):
                raise Misfit(
                    hunk.number,
                    f"this hunk fits only at line {start + 1}, in another test than the one near"
                    f" line {at + 1} that it seems to mean. {REDO}",
                )


def _refuse_if_cut(file: FilePatch, start: int, text: Text, altered: bool) -> None:
    hunk = file.hunks[-1]
    last = hunk.lines[-1]
    end = start + len(hunk.side("-"))
    old, new = hunk.missing
    cut = False
    if old > 0:  # unless an editor only took blank context lines off the end
        rest = text.lines[end : end + old]
        cut = altered or old != new or old > CONTEXT or len(rest) < old or any(rest)
    elif new > 0:  # unless the context is whole, and an added line was struck out by hand
        cut = any(line.sign != " " for line in hunk.lines[-CONTEXT:]) or end >= len(text.lines)
    if last.number == file.open_line:
        cut |= last.sign == "+" or text.lines[end - 1 : end] != [last.text.rstrip()]
    if cut:
        raise Refused(
            last.number,
            "the patch seems to be cut short here. If it is whole, mend the counts of"
            f" line {hunk.number} and end it with a newline",
        )
