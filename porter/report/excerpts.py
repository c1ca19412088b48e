"""Cuts the lines to show out of two versions of a file."""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence

from porter.patching.line_map import LineMap
from porter.report.model import Span

CONTEXT = 3
_LONGEST_REMOVAL = 80  # lines of one change that an excerpt shows


def texts(lines: Sequence[bytes]) -> list[str]:
    return [line.decode(errors="replace").rstrip("\r\n").removeprefix("\ufeff") for line in lines]


def joined_context(pair: LineMap, wanted: Collection[int]) -> list[Span]:
    return [span for part in with_context(pair, wanted) for span in part]


def with_context(pair: LineMap, wanted: Collection[int]) -> Iterator[list[Span]]:
    """Each wanted edit with the unchanged lines around it. No line is given twice."""
    done = 0
    for index in sorted(wanted):
        if index >= len(pair.edits):
            return
        edit, added = pair.edits[index], pair.new_range(index)
        done = max(done, pair.edits[index - 1].end if index else 0)
        following = pair.old_starts[index + 1 : index + 2] or [len(pair.old)]
        top, room = max(done, edit.start - CONTEXT), following[0] - edit.end
        is_shared = index + 1 < len(pair.edits) and index + 1 in wanted
        done = edit.end + min(CONTEXT, room // 2 if is_shared else room)
        removed = texts(pair.old[edit.start : edit.end])
        yield [
            *_unchanged(pair, top, edit.start, added.start - edit.start),
            Span(edit.start + 1, added.start + 1, removed, texts(edit.lines)),
            *_unchanged(pair, edit.end, done, added.stop - edit.end),
        ]


def excerpt(pair: LineMap, first: int, last: int, old_focus: int = 0) -> list[Span]:
    """These rows of the new text, beside the old ones.

    Of a very long removal, only the lines around `old_focus` are given.
    """
    spans: list[Span] = []
    old_at = shift = 0
    for index in range(max(bisect_left(pair.new_starts, first) - 1, 0), len(pair.edits)):
        edit, added = pair.edits[index], pair.new_range(index)
        shift = added.start - edit.start
        if added.start > last:
            last = min(last, added.start)
            break
        spans += _unchanged(pair, max(old_at, first - shift), edit.start, shift)
        if added.stop > first or added.start == first:
            top = min(old_focus - _LONGEST_REMOVAL // 2, edit.end - _LONGEST_REMOVAL)
            top = max(edit.start, top)
            removed = texts(pair.old[top : min(edit.end, top + _LONGEST_REMOVAL)])
            skipped = max(first - added.start, 0)
            kept = texts(edit.lines[skipped : last - added.start])
            spans.append(Span(top + 1, added.start + skipped + 1, removed, kept))
        old_at, shift = edit.end, added.stop - edit.end
    return [*spans, *_unchanged(pair, max(old_at, first - shift), last - shift, shift)]


def _unchanged(pair: LineMap, first: int, last: int, shift: int) -> list[Span]:
    lines = texts(pair.old[first : max(last, 0)])
    return [Span(first + 1, first + shift + 1, lines, None)] if lines else []
