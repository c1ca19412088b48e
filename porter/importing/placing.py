"""Finds where each hunk of a hand-made patch belongs, and refuses one whose place is in doubt.

`patch` takes the nearest match. Tests repeat each other, so the nearest can be another test.
"""

from bisect import bisect_left, bisect_right
from itertools import pairwise
from typing import NamedTuple

from porter.importing.matching import DEFINITION, REDO, Matches, Text
from porter.importing.patch_reader import Change, FilePatch, Hunk, Misfit, Refused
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
        if len(found.starts) == 1 and not found.fuzz and hunk.side("-")
    ]
    sure.sort(key=lambda pair: pair[0].start)
    starts = [
        _choose(hunk, found.starts, sure, same_file, text)
        for hunk, found in zip(file.hunks, matches, strict=True)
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


def _choose(
    hunk: Hunk, starts: list[int], sure: list[tuple[Hunk, int]], same_file: bool | None, text: Text
) -> int:
    """Pick among a hunk's matches. `sure` are the hunks that fit in one place only, in order."""
    if not hunk.side("-") and same_file is False:
        raise Misfit(hunk.number, f"this hunk has no context, and upstream has changed. {REDO}")
    if same_file and hunk.start in starts:
        return hunk.start

    low = bisect_left(sure, hunk.start, key=lambda pair: pair[0].start)
    high = bisect_right(sure, hunk.start, key=lambda pair: pair[0].start)
    around = sure[max(low - 1, 0) : low] + sure[high : high + 1]
    expected = {hunk.start + start - other.start for other, start in around} or {hunk.start}
    if len(starts) > 1:
        # Tests are added and reordered, so line numbers count only from a hunk in the same test.
        tests = {text.test_at(other, start) for other, start in around}
        beside = [at for at in starts if at in expected and text.test_at(hunk, at) in tests]
        likely = beside or [at for at in starts if text.has_heading(hunk, at)]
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
    there = text.lines[max(start, 0) : start + len(old)]
    if any(DEFINITION.match(line) and line in there for line in old):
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
