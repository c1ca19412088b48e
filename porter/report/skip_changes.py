"""Finds the tests that a branch starts or stops skipping."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from porter.analysis.skips import PORTERS_SKIP, expects_failure, may_skip
from porter.checks.edits.edited_file import surplus
from porter.patching.line_map import LineMap
from porter.report.excerpts import texts
from porter.report.model import SkipChange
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
                yield SkipChange("added", path, skip.line, test, skip.text, skip.by)
        if test in new_scopes and len(new[test]) < len(old[test]):
            for skip in lost:
                if skip not in same:
                    yield SkipChange("removed", path, skip.line, test, skip.text, skip.by)


def _skips(file: StoredFile) -> dict[str, list[_Skip]]:
    """The skips of each test, class and helper."""
    final, by_hand = file.final or b"", LineMap(None, file.edits)
    layout, code = outline(final), code_of(final)
    offsets = [0, *accumulate(map(len, layout.lines))]  # `code` has no line breaks inside strings
    found = defaultdict(list)
    for first, end in statements(final):
        if _is_skip(code[offsets[first] : offsets[end]]):
            text = " ".join(" ".join(texts(layout.lines[first:end])).split())[:300]
            by = "the rules" if PORTERS_SKIP.decode() in text else _UPSTREAM
            if edits := [at for at in map(by_hand.adding, range(first, end)) if at is not None]:
                by = f"hand edit: {file.edits[edits[0]].reason}"
            found[layout.owners[first]].append(_Skip(first + 1, text, by))
    return found


def _is_skip(statement: bytes) -> bool:
    """Whether it may keep a test from running, or from failing."""
    names = (b"".join(found).decode() for found in _NAMES.findall(statement))
    return b"DecorateInfo(" in statement or any(may_skip(n) or expects_failure(n) for n in names)
