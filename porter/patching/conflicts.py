"""Writes conflict markers, finds them again, and takes one side of them."""

import re
from collections.abc import Container, Sequence

from msgspec import Struct

from porter.patching.edits import Edit, splice
from porter.syntax.outline import lines_of

# Ends the label of a conflict that is shown near its place, so its hand edit does not fit there.
PLACE_UNKNOWN = "(place unknown)"
# A bare `=======` is also a heading's underline in a docstring, so it proves nothing.
_MARKER = re.compile(rb"^(?:<{7}|\|{7}|>{7})(?: |\r?$)", re.MULTILINE)
_FIRST = re.compile(rb"<{7} hand edit(?: in (\S+))?:(?: (.*?))?\s*")
_LAST = re.compile(rb">{7} what is there now(?: \((.*)\))?\s*")
_BASE, _NOW = b"||||||| what it was made on", b"======="
_NAMED_NOW = b"======= what is there now"  # if a side has a bare `=======` of its own


class ConflictBlock(Struct, frozen=True):
    """The three sides of a conflict. In a text, it covers the lines from `start` to `end`.

    Those are the lines of `now`, or in a text with markers, those from `<<<<<<<` to `>>>>>>>`.
    """

    start: int
    end: int
    test: str
    reason: str
    cause: str
    edited: Sequence[bytes]
    base: Sequence[bytes]
    now: Sequence[bytes]
    has_place: bool = True


def marker_lines(text: bytes, ruled: bytes | None = None) -> list[int]:
    """The numbers of the lines with conflict markers, unless `ruled` has as many."""
    found = [match.start() for match in _MARKER.finditer(text)]
    if not found or len(found) <= len(_MARKER.findall(ruled or b"")):
        return []
    return [text.count(b"\n", 0, at) + 1 for at in found]


def add_markers(text: bytes, blocks: Sequence[ConflictBlock]) -> bytes:
    """The text with markers around these blocks, which are in order and do not overlap."""
    lines = lines_of(text)
    if lines and blocks and blocks[-1].start == len(lines):
        lines[-1] = _ended(lines[-1])
    return b"".join(splice(lines, map(_marked, blocks)))


def _marked(block: ConflictBlock) -> Edit:
    first = f"<<<<<<< hand edit{block.test and ' in '}{block.test}: {block.reason}"
    first += "" if block.has_place else f" {PLACE_UNKNOWN}"
    last = ">>>>>>> what is there now" + (f" ({block.cause})" if block.cause else "")
    is_ambiguous = any(line.rstrip() == _NOW for line in (*block.base, *block.now))
    lines = (
        first.encode(errors="replace"),
        *block.edited,
        _BASE,
        *block.base,
        _NAMED_NOW if is_ambiguous else _NOW,
        *block.now,
        last.encode(errors="replace"),
    )
    return Edit(block.start, block.end, tuple(map(_ended, lines)))


def _ended(line: bytes) -> bytes:
    return line if line.endswith(b"\n") else line + b"\n"


def find_conflicts(text: bytes) -> list[ConflictBlock]:
    """The conflicts whose markers are whole, as porter wrote them."""
    lines = lines_of(text) if b"<<<<<<< " in text else []
    found, start, first = [], 0, None
    for at, line in enumerate(lines):
        if opening := _FIRST.fullmatch(line):
            start, first = at, opening
        elif first and (last := _LAST.fullmatch(line)):
            inside = [each.rstrip() for each in lines[start:at]]
            middle = _NAMED_NOW if _NAMED_NOW in inside else _NOW
            if inside.count(_BASE) == 1 and inside[inside.index(_BASE) :].count(middle) == 1:
                base = start + inside.index(_BASE)
                now = start + inside.index(middle, base - start)
                test, reason, cause = (
                    (part or b"").decode(errors="replace") for part in (*first.groups(), last[1])
                )
                sides = lines[start + 1 : base], lines[base + 1 : now], lines[now + 1 : at]
                has_place = not reason.endswith(PLACE_UNKNOWN)
                found.append(ConflictBlock(start, at + 1, test, reason, cause, *sides, has_place))
            first = None
    return found


def take_sides(
    text: bytes, blocks: Sequence[ConflictBlock], edited: Container[ConflictBlock] = ()
) -> bytes:
    """Replace these blocks by what is there now, or those in `edited` by the hand edit's lines."""
    edits = (Edit(b.start, b.end, tuple(b.edited if b in edited else b.now)) for b in blocks)
    return b"".join(splice(lines_of(text), edits))
