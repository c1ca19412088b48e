"""Writes conflict markers, finds them again, and takes one side of them."""

import re
from collections.abc import Sequence

from msgspec import Struct

from porter.patching.edits import Edit, join_reasons, splice
from porter.syntax.outline import enclosing, lines_of

# Ends the label of a conflict that is shown near its place, so its hand edit does not fit there.
PLACE_UNKNOWN = "(place unknown)"
# A bare `=======` is also a heading's underline in a docstring, so it proves nothing.
_MARKER = re.compile(rb"^(?:<{7}|\|{7}|>{7})(?: |\r?$)", re.MULTILINE)
_FIRST = re.compile(rb"<{7} hand edit(?: in (\S+))?:(?: (.*?))?\s*")
_LAST = re.compile(rb">{7} what is there now(?: \((.*)\))?\s*")
_BASE, _NOW = b"||||||| what it was made on", b"======="


class MarkedConflict(Struct, frozen=True):
    """The lines from one `<<<<<<<` to its `>>>>>>>`."""

    start: int
    end: int
    test: str
    reason: str
    cause: str
    edited: list[bytes]
    base: list[bytes]
    now: list[bytes]

    @property
    def has_place(self) -> bool:
        return not self.reason.endswith(PLACE_UNKNOWN)


def marker_lines(text: bytes, ruled: bytes | None = None) -> list[int]:
    """The numbers of the lines with conflict markers, unless `ruled` has as many."""
    found = [match.start() for match in _MARKER.finditer(text)]
    if not found or len(found) <= len(_MARKER.findall(ruled or b"")):
        return []
    return [text.count(b"\n", 0, at) + 1 for at in found]


def marked(
    edits: Sequence[Edit],
    base: Sequence[bytes],
    ours: Sequence[bytes],
    new: Sequence[bytes],
    place: slice,
    cause: str = "",
    has_place: bool = True,
) -> Edit:
    """An edit that shows `ours`, `base` and the `new` lines at `place` between markers."""
    test = enclosing(edit.test for edit in edits)
    reason = join_reasons(edit.reason for edit in edits)
    first = f"<<<<<<< hand edit{test and ' in '}{test}: {reason}"
    first += "" if has_place else f" {PLACE_UNKNOWN}"
    last = ">>>>>>> what is there now" + (f" ({cause})" if cause else "")
    lines = (
        first.encode(errors="replace"),
        *ours,
        _BASE,
        *base,
        _NOW,
        *new[place],
        last.encode(errors="replace"),
    )
    ended = tuple(line if line.endswith(b"\n") else line + b"\n" for line in lines)
    return Edit(place.start, place.stop, ended, test, reason)


def find_conflicts(text: bytes) -> list[MarkedConflict]:
    """The conflicts whose markers are whole, as porter wrote them."""
    lines = lines_of(text) if b"<<<<<<< " in text else []
    found, start, first = [], 0, None
    for at, line in enumerate(lines):
        if opening := _FIRST.fullmatch(line):
            start, first = at, opening
        elif first and (last := _LAST.fullmatch(line)):
            inside = [each.rstrip() for each in lines[start:at]]
            if inside.count(_BASE) == 1 and inside[inside.index(_BASE) :].count(_NOW) == 1:
                base = start + inside.index(_BASE)
                now = start + inside.index(_NOW, base - start)
                test, reason, cause = (
                    (part or b"").decode(errors="replace") for part in (*first.groups(), last[1])
                )
                sides = lines[start + 1 : base], lines[base + 1 : now], lines[now + 1 : at]
                found.append(MarkedConflict(start, at + 1, test, reason, cause, *sides))
            first = None
    return found


def take_sides(text: bytes, conflicts: Sequence[MarkedConflict], mine: bool) -> bytes:
    """The text with the hand edit's lines, or else upstream's, in place of these conflicts."""
    edits = (Edit(c.start, c.end, tuple(c.edited if mine else c.now)) for c in conflicts)
    return b"".join(splice(lines_of(text), edits))
