"""Cuts the lines to show out of two versions of a file."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence

from porter.patching.line_map import LineMap
from porter.report.model import Span

CONTEXT = 3
_LONGEST = 120  # lines on one side of a change that an excerpt shows whole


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
        yield [
            *_unchanged(pair, top, edit.start, added.start - edit.start),
            _change(pair, index),
            *_unchanged(pair, edit.end, done, added.stop - edit.end),
        ]


def around(row: int, reach: int) -> range:
    return range(max(row - reach, 0), row + reach + 1)


def excerpt(
    pair: LineMap, windows: Iterable[range], old_focus: range = range(0), longest: int = _LONGEST
) -> list[Span]:
    """These rows of the new text beside the old ones, with the whole of each change among them.

    Of a longer change, only the old rows in `old_focus` and the new ones in `windows` are given.
    They are in spans of their own, because they need not belong side by side.
    """
    spans: list[Span] = []
    done = -1  # the last edit whose old rows are given
    for rows in _merged(windows):
        at = rows.start
        first = max(bisect_left(pair.new_starts, rows.start) - 1, 0)
        shift = pair.new_starts[first] - pair.old_starts[first] if pair.edits else 0
        for index in range(first, bisect_right(pair.new_starts, rows.stop)):
            edit, added = pair.edits[index], pair.new_range(index)
            spans += _unchanged(pair, at - shift, edit.start, shift)
            at, shift = max(at, added.stop), added.stop - edit.end
            shown = _overlap(added, rows)
            if not shown and (added or added.start < rows.start):
                continue
            if max(edit.end - edit.start, len(added)) > longest:
                removed = _overlap(range(edit.start, edit.end), old_focus)
                spans += _part(pair, index, removed if index > done else range(0), shown)
            elif index > done:
                spans.append(_change(pair, index))
            done = index
        spans += _unchanged(pair, at - shift, rows.stop - shift, shift)
    return spans


def _merged(windows: Iterable[range]) -> list[range]:
    merged: list[range] = []
    for rows in sorted(windows, key=lambda rows: rows.start):
        if merged and rows.start <= merged[-1].stop + 1:
            merged[-1] = range(merged[-1].start, max(rows.stop, merged[-1].stop))
        else:
            merged.append(rows)
    return merged


def _overlap(one: range, other: range) -> range:
    return range(max(one.start, other.start), min(one.stop, other.stop))


def _change(pair: LineMap, index: int) -> Span:
    edit = pair.edits[index]
    removed = texts(pair.old[edit.start : edit.end])
    return Span(edit.start + 1, pair.new_starts[index] + 1, removed, texts(edit.lines))


def _part(pair: LineMap, index: int, old_rows: range, new_rows: range) -> Iterator[Span]:
    edit, top = pair.edits[index], pair.new_starts[index]
    if old_rows:
        yield Span(old_rows.start + 1, top + 1, texts(pair.old[old_rows.start : old_rows.stop]), [])
    if new_rows:
        lines = edit.lines[new_rows.start - top : new_rows.stop - top]
        yield Span(edit.end + 1, new_rows.start + 1, [], texts(lines))


def _unchanged(pair: LineMap, first: int, last: int, shift: int) -> list[Span]:
    lines = texts(pair.old[first : max(last, 0)])
    return [Span(first + 1, first + shift + 1, lines, None)] if lines else []
