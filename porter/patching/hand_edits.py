"""Finds the hand edits in a file, each with its test and its reason."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence

from porter.patching.edits import Edit, changes, join_reasons
from porter.syntax.outline import Outline, outline
from porter.syntax.test_ids import enclosing


def scoped_changes(
    old: Outline, new: Outline, old_name: str = "", new_name: str = ""
) -> list[Edit]:
    """The changes within one scope. A line of one test never pairs up with a line of another."""

    def tagged(side: Outline, name: str) -> list[bytes]:
        span = slice(side.scopes[name].start, side.scopes[name].end)
        return [
            owner.encode() + b" " + line if owner in old.scopes and owner in new.scopes else line
            for owner, line in zip(side.owners[span], side.lines[span], strict=True)
        ]

    sides = old.text(old_name), new.text(new_name)
    if old_name == new_name:
        sides = tagged(old, old_name), tagged(new, new_name)
    lines, top = new.text(new_name), old.scopes[old_name].start
    found = []
    for edit, at in positions(changes(*sides)):
        added = lines[at : at + len(edit.lines)]
        # Lines that differ only in the scope that they are in have not changed.
        for part in changes(old.lines[top + edit.start : top + edit.end], added):
            found.append(part.moved(top + edit.start))
    return found


def positions(edits: Sequence[Edit]) -> Iterator[tuple[Edit, int]]:
    """Each edit, with where its lines start once all are made."""
    growth = 0
    for edit in edits:
        yield edit, edit.start + growth
        growth += edit.growth


def headed(old: Outline, new: Outline, edits: Sequence[Edit]) -> list[Edit]:
    """Give each edit the name of the class and test that it is in."""
    named = []
    for edit, at in positions(edits):
        owners = old.owners_of(edit.start, edit.end) | new.owners_of(at, at + len(edit.lines))
        blank = old.owners[edit.start : edit.end] + new.owners[at : at + len(edit.lines)]
        named.append(
            Edit(edit.start, edit.end, edit.lines, enclosing(owners or blank), edit.reason)
        )
    return named


def find_hand_edits(
    ruled: bytes | None, final: bytes, reason: str, known: Sequence[Edit] = ()
) -> list[Edit]:
    """The edits that turn `ruled` into `final`. Those already `known` keep their reasons."""
    old, new = outline(ruled or b""), outline(final)

    def content(edit: Edit) -> tuple[object, ...]:
        return edit.test, tuple(old.lines[edit.start : edit.end]), edit.lines

    by_place = {(edit.start, content(edit)): edit.reason for edit in known}
    found = headed(old, new, scoped_changes(old, new))
    in_place = {(edit.start, content(edit)) for edit in found}
    # A diff may put the same edit a few lines off, among lines that repeat.
    slid = {content(e): e.reason for e in known if (e.start, content(e)) not in in_place}
    starts, ends = [edit.start for edit in known], [edit.end for edit in known]
    edits = []
    for edit in found:
        why = by_place.get((edit.start, content(edit))) or slid.get(content(edit))
        if not why:
            touched = known[bisect_left(ends, edit.start) : bisect_right(starts, edit.end)]
            reasons = [other.reason for other in touched]
            why = join_reasons(reasons if _part_of(edit, touched) else [*reasons, reason]) or reason
        edits.append(Edit(edit.start, edit.end, edit.lines, edit.test, why))
    return edits


def _part_of(edit: Edit, others: Sequence[Edit]) -> bool:
    added = {line for other in others for line in other.lines}
    removed = {at for other in others for at in range(other.start, other.end)}
    return added.issuperset(edit.lines) and removed.issuperset(range(edit.start, edit.end))
