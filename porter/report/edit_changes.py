"""Lists the hand edits of a file, and those that a branch has added, changed or removed."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from msgspec.structs import replace

from porter.patching.edits import Edit
from porter.patching.line_map import LineMap
from porter.report.excerpts import CONTEXT, around, excerpt, joined_context, with_context
from porter.report.model import EditChange, ShownEdit
from porter.workspace.stored_diffs import StoredFile


def hand_edits(path: str, by_hand: LineMap, wanted: Collection[int]) -> list[ShownEdit]:
    return [
        ShownEdit(path, by_hand.new_starts[index] + 1, edit.test, edit.reason, spans)
        for index, spans in zip(sorted(wanted), with_context(by_hand, wanted), strict=True)
        for edit in [by_hand.edits[index]]
    ]


def edit_changes(path: str, base: StoredFile, branch: StoredFile) -> Iterator[EditChange]:
    old, new = LineMap(base.ruled, base.edits), LineMap(branch.ruled, branch.edits)
    between = LineMap.by_scope(base.final, branch.final)
    pairs = _pair_up(old, new, between)
    old_places, new_places = _places(old, new, between, pairs)
    for edit in hand_edits(path, new, new_places.keys() - pairs.keys()):
        yield EditChange("added", edit)
    for index, old_index in sorted(pairs.items()):
        before, now = old.edits[old_index].reason, new.edits[index].reason
        if index in new_places or before != now:
            edit, place = hand_edits(path, new, [index])[0], new_places.get(index)
            if place:
                edit = replace(edit, spans=joined_context(between, place))
            yield EditChange(
                "changed", edit, "" if before == now else before, against_base=bool(place)
            )
    for index, place in sorted(old_places.items()):
        gone, row = old.edits[index], between.new_row(old.new_starts[index])
        # With no place, the ported lines are the same: the rules or upstream now give them.
        spans = joined_context(between, place) or excerpt(between, [around(row, CONTEXT)])
        edit = ShownEdit(path, row + 1, gone.test, gone.reason, spans)
        yield EditChange("removed", edit, against_base=True)


def _places(
    old: LineMap, new: LineMap, between: LineMap, pairs: dict[int, int]
) -> tuple[dict[int, set[int]], dict[int, set[int]]]:
    """For each old and each new edit that differs, the changes of the ported file at its lines."""
    same = {
        i for i, j in pairs.items() if _content(old, old.edits[j]) == _content(new, new.edits[i])
    }
    new_places = {
        index: _touched(
            between, old.new_range(pairs[index]) if index in pairs else None, new.new_range(index)
        )
        for index in set(range(len(new.edits))) - same
    }
    old_places = {
        index: _touched(between, old.new_range(index), None)
        for index in set(range(len(old.edits))) - set(pairs.values())
    }
    # `save` may cut the same text into edits in another way, which is no change. Such edits are
    # left out only if the others account for every line that did change.
    explained = set().union(*new_places.values(), *old_places.values())
    if old.old == new.old and len(explained) == len(between.edits):
        new_places = {index: place for index, place in new_places.items() if place}
        old_places = {index: place for index, place in old_places.items() if place}
    return old_places, new_places


def _content(side: LineMap, edit: Edit) -> tuple[object, ...]:
    return tuple(side.old[edit.start : edit.end]), edit.lines


def _pair_up(old: LineMap, new: LineMap, between: LineMap) -> dict[int, int]:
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


def _carried(between: LineMap, lines: range) -> range:
    """Where lines of the old ported file are in the new one."""
    if not lines:
        return range(between.new_row(lines.start - 1) + 1, between.new_row(lines.start))
    return range(between.new_row(lines.start), between.new_row(lines[-1]) + 1)


def _meet(one: range, other: range) -> bool:
    return one.start <= other.stop and other.start <= one.stop


def _touched(between: LineMap, old_lines: range | None, new_lines: range | None) -> set[int]:
    """The changes that are at these lines of either side."""
    return {
        index
        for index, edit in enumerate(between.edits)
        if (old_lines is not None and _meet(range(edit.start, edit.end), old_lines))
        or (new_lines is not None and _meet(between.new_range(index), new_lines))
    }
