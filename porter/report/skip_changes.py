"""Finds the tests that a branch starts or stops skipping."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from porter.analysis.skips import PORTERS_SKIP, expects_failure, may_skip
from porter.checks.edits.edited_file import surplus
from porter.patching.edits import Edit
from porter.patching.line_map import LineMap
from porter.quoting import clipped
from porter.report.excerpts import texts
from porter.report.model import SkipChange, Status
from porter.syntax.outline import code_of, outline, statements
from porter.workspace.stored_diffs import StoredFile

# The last name of a decorator, and that of anything else that may be a skip.
_NAMES = re.compile(
    rb"^\s*@(?:\w+\.)*(\w+)|\b(?:pytest\.(?:mark\.)?|unittest\.|(?=[sS]kipTest\b))(\w+)"
)
_UPSTREAM = "upstream's own line"


class _Skip(NamedTuple):
    line: int
    text: str
    by: str


def skip_changes(path: str, base: StoredFile, branch: StoredFile) -> Iterator[SkipChange]:
    old, new = _skips(base), _skips(branch)
    old_scopes, new_scopes = (outline(file.final or b"").scopes for file in (base, branch))
    for test in dict.fromkeys([*new, *old]):
        gained = surplus(new[test], old[test], lambda skip: skip.text)
        lost = surplus(old[test], new[test], lambda skip: skip.text)
        # A guard that the rules or upstream reword is still the same guard.
        guards = ([skip for skip in side if skip.by == _UPSTREAM] for side in (gained, lost))
        same = {skip for pair in zip(*guards, strict=False) for skip in pair}
        for skip in gained:
            arrived_skipped = test not in old_scopes and skip.by == _UPSTREAM
            if skip not in same and not arrived_skipped:
                yield _change("added", path, test, skip)
        if test in new_scopes and len(new[test]) < len(old[test]):
            for skip in lost:
                if skip not in same:
                    yield _change("removed", path, test, skip)


def _change(status: Status, path: str, test: str, skip: _Skip) -> SkipChange:
    return SkipChange(status, path, skip.line, test, clipped(skip.text, 300), skip.by)


def _skips(file: StoredFile) -> dict[str, list[_Skip]]:
    """The skips of each test, class and helper."""
    final = file.final or b""
    layout, code = outline(final), code_of(final)
    offsets = [0, *accumulate(map(len, layout.lines))]  # `code` has no line breaks inside strings
    found: dict[str, list[_Skip]] = defaultdict(list)
    for first, end in statements(final):
        if _is_skip(code[offsets[first] : offsets[end]]):
            text = " ".join(" ".join(texts(layout.lines[first:end])).split())
            test = layout.owners[first]
            by = "the rules" if PORTERS_SKIP.decode() in text else _UPSTREAM
            if edit := _edit_behind(file, test, range(first, end)):
                by = f"hand edit: {edit.reason}"
            # The same decorator twice skips no more than it does once.
            if not (text.startswith("@") and any(text == skip.text for skip in found[test])):
                found[test].append(_Skip(first + 1, text, by))
    return found


def _edit_behind(file: StoredFile, test: str, rows: range) -> Edit | None:
    """The hand edit that wrote these rows, or that left them in a test which is not theirs."""
    if not file.edits:
        return None
    by_hand, before = LineMap(None, file.edits), outline(file.ruled or b"")
    for index in map(by_hand.adding, rows):
        if index is not None:
            return file.edits[index]
    old_row = by_hand.old_line(rows.start + 1) - 1
    if test not in before.scopes or before.owners[old_row] == test:
        return None
    low, high = sorted([old_row, before.scopes[test].line])
    return next((edit for edit in file.edits if low <= edit.end and edit.start <= high), None)


def _is_skip(statement: bytes) -> bool:
    """Whether it may keep a test from running, or from failing."""
    names = (b"".join(found).decode() for found in _NAMES.findall(statement))
    return b"DecorateInfo(" in statement or any(may_skip(n) or expects_failure(n) for n in names)
