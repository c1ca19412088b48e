"""Finds the tests that a branch starts or stops skipping."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from porter.analysis.skips import PORTERS_SKIP, expects_failure, may_skip
from porter.patching.line_map import LineMap
from porter.report.excerpts import texts
from porter.report.model import SkipChange, Status
from porter.syntax.outline import code_of, outline, statements

# The last name of a decorator, and that of anything else that may be a skip.
_NAMES = re.compile(
    rb"^\s*@(?:\w+\.)*(\w+)|\b(?:pytest\.(?:mark\.)?|unittest\.|(?=[sS]kipTest\b))(\w+)"
)


class _Skip(NamedTuple):
    line: int
    text: str
    hand_edit: int | None


def skip_changes(
    path: str, finals: tuple[bytes, bytes], by_hand: tuple[LineMap, LineMap]
) -> Iterator[SkipChange]:
    """Each pair is the base, and then the branch."""
    old, new = _skips(finals[0], by_hand[0]), _skips(finals[1], by_hand[1])
    old_scopes, new_scopes = (outline(final).scopes for final in finals)

    def change(status: Status, test: str, skip: _Skip, side: LineMap) -> SkipChange:
        if skip.hand_edit is not None:
            by = f"hand edit: {side.edits[skip.hand_edit].reason}"
        elif PORTERS_SKIP.decode() in skip.text:
            by = "the rules"
        else:
            by = "upstream's own line"
        return SkipChange(status, path, skip.line + 1, test, skip.text, by)

    for test in dict.fromkeys([*new, *old]):
        gained, lost = _without(new[test], old[test]), _without(old[test], new[test])
        # A guard that the rules or upstream reword is still the same guard.
        reworded = zip(_not_by_hand(gained), _not_by_hand(lost), strict=False)
        same = {skip for pair in reworded for skip in pair}
        for skip in gained:
            arrived_skipped = test not in old_scopes and _not_by_hand([skip])
            if skip not in same and not arrived_skipped:
                yield change("added", test, skip, by_hand[1])
        if test in new_scopes and len(new[test]) < len(old[test]):
            yield from (change("removed", test, s, by_hand[0]) for s in lost if s not in same)


def _skips(final: bytes, by_hand: LineMap) -> dict[str, list[_Skip]]:
    """The skips of each test, class and helper."""
    layout, code = outline(final), code_of(final)
    offsets = [0, *accumulate(map(len, layout.lines))]  # `code` has no line breaks inside strings
    found = defaultdict(list)
    for first, end in statements(final):
        if _is_skip(code[offsets[first] : offsets[end]]):
            text = " ".join(" ".join(texts(layout.lines[first:end])).split())
            edits = (by_hand.adding(line) for line in range(first, end))
            edit = next((index for index in edits if index is not None), None)
            found[layout.owners[first]].append(_Skip(first, text[:300], edit))
    return found


def _is_skip(statement: bytes) -> bool:
    """Whether it may keep a test from running, or from failing."""
    names = (b"".join(found).decode() for found in _NAMES.findall(statement))
    return b"DecorateInfo(" in statement or any(may_skip(n) or expects_failure(n) for n in names)


def _without(skips: list[_Skip], others: list[_Skip]) -> list[_Skip]:
    left, unmatched = [skip.text for skip in others], []
    for skip in skips:
        if skip.text in left:
            left.remove(skip.text)
        else:
            unmatched.append(skip)
    return unmatched


def _not_by_hand(skips: list[_Skip]) -> list[_Skip]:
    """Upstream's own guards."""
    return [s for s in skips if s.hand_edit is None and PORTERS_SKIP.decode() not in s.text]
