"""Lists the hand edits of a file, and those that a branch has added, changed or removed."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from msgspec.structs import replace

from porter.patching.edits import Edit
from porter.report.comparison import Comparison
from porter.report.model import EditChange, ShownEdit


def hand_edits(
    path: str, by_hand: Comparison, wanted: Collection[int] | None = None
) -> list[ShownEdit]:
    indexes = range(len(by_hand.edits)) if wanted is None else sorted(wanted)
    return [
        ShownEdit(path, by_hand.new_starts[index] + 1, edit.test, edit.reason, spans)
        for index, spans in zip(indexes, by_hand.with_context(wanted), strict=True)
        for edit in [by_hand.edits[index]]
    ]


def edit_changes(
    path: str, old: Comparison, new: Comparison, between: Comparison
) -> Iterator[EditChange]:
    """`old` and `new` hold the hand edits of each side, and `between` compares the ported files."""
    pairs = _pair_up(old, new, between)
    removed = set(range(len(old.edits))) - set(pairs.values())
    for edit in hand_edits(path, new, set(range(len(new.edits))) - pairs.keys()):
        yield EditChange("added", edit)
    for index, old_index in sorted(pairs.items()):
        before, now = old.edits[old_index], new.edits[index]
        is_same = _content(old, before) == _content(new, now)
        if is_same and before.reason == now.reason:
            continue
        edit = hand_edits(path, new, [index])[0]
        old_reason = "" if before.reason == now.reason else before.reason
        shown = () if is_same else _touched(between, old.new_range(old_index), new.new_range(index))
        if shown:
            edit = replace(edit, spans=[s for part in between.with_context(shown) for s in part])
        yield EditChange("changed", edit, old_reason, against_base=bool(shown))
    for edit in hand_edits(path, old, removed):
        yield EditChange("removed", edit)


def _content(side: Comparison, edit: Edit) -> tuple[object, ...]:
    return tuple(side.old[edit.start : edit.end]), edit.lines


def _pair_up(old: Comparison, new: Comparison, between: Comparison) -> dict[int, int]:
    """For each new edit that continues an old one, the index of the old one.

    An edit that has moved, even within its test, is one that is removed and one that is added.
    """
    in_test = defaultdict(list)
    for index, edit in enumerate(old.edits):
        in_test[edit.test].append(index)
    pairs = {}
    for needs_same_content in True, False:
        for index, edit in enumerate(new.edits):
            for old_index in in_test[edit.test] if index not in pairs else ():
                if needs_same_content and (
                    _content(old, old.edits[old_index]) != _content(new, edit)
                ):
                    continue
                if _meet(_carried(between, old.new_range(old_index)), new.new_range(index)):
                    pairs[index] = old_index
                    in_test[edit.test].remove(old_index)
                    break
    return pairs


def _carried(between: Comparison, lines: range) -> range:
    """Where lines of the old ported file are in the new one."""
    if not lines:
        return range(between.new_line(lines.start - 1) + 1, between.new_line(lines.start))
    return range(between.new_line(lines.start), between.new_line(lines[-1]) + 1)


def _meet(one: range, other: range) -> bool:
    return one.start <= other.stop and other.start <= one.stop


def _touched(between: Comparison, old_lines: range, new_lines: range) -> set[int]:
    return {
        index
        for index, edit in enumerate(between.edits)
        if _meet(range(edit.start, edit.end), old_lines)
        or _meet(between.new_range(index), new_lines)
    }
