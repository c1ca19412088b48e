"""Parses the diff of one file with unidiff, and checks that unidiff left no line out.

unidiff silently skips a hunk that lost its `@@` line, and lines beyond a hunk's counts.
"""

import io
import re
from collections.abc import Iterator, Sequence

from msgspec import Struct
from unidiff import PatchedFile, PatchSet, UnidiffParseError

from porter.patching.edits import Edit

# Gives each byte a character of its own, so that a diff in any encoding can be parsed.
ENCODING = "latin-1"
_BODY = re.compile(rb" *[-+][-+ \\]*")
_CHANGE = re.compile(rb"(?=[-+])(-*)\+*")


class BadDiff(Exception):
    """A diff is malformed at one of its lines, which count from 1."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(line, cause)
        self.line, self.cause = line, cause


class ParsedHunk(Struct):
    """A hunk as it is written. `signs`, `texts` and `numbers` have one item for each line."""

    number: int  # of its `@@` line
    old_start: int  # from 0
    new_start: int
    heading: bytes
    signs: bytes
    texts: list[bytes]
    numbers: Sequence[int]

    def old_lines_and_edits(
        self, test: str = "", reason: str = ""
    ) -> tuple[list[bytes], list[Edit]]:
        """The lines that the hunk expects, context included, and its edits to the file."""
        old: list[bytes] = []
        edits, done = [], 0
        for change in _CHANGE.finditer(self.signs):
            old += self.texts[done : change.end(1)]
            done, end = change.end(), self.old_start + len(old)
            added = tuple(self.texts[change.end(1) : done])
            edits.append(Edit(end - len(change[1]), end, added, test, reason))
        return old + self.texts[done:], edits

    def changed_lines(self) -> Iterator[tuple[int, int]]:
        """For each added or removed line, its line in the new file and in the diff, from 1."""
        line = self.new_start + 1
        for sign, number in zip(self.signs, self.numbers, strict=True):
            if sign != ord(" "):
                yield line, number
            line += sign != ord("-")


def parse_file(lines: Sequence[bytes], first: int = 0) -> PatchedFile:
    """What unidiff makes of the diff that starts at index `first`."""
    stream = io.StringIO(b"".join(lines[first:]).decode(ENCODING), newline="\n")
    try:
        # An object for each line would make `apply --all` slower than a `patch` loop.
        files = PatchSet(stream, metadata_only=True)
    except (UnidiffParseError, ValueError):  # int() refuses thousands of digits
        number = first + stream.getvalue().count("\n", 0, stream.tell())
        raise BadDiff(number, "the lines of this hunk do not fit its counts") from None
    if not files:
        raise BadDiff(first + 1, "this is not a file header")
    return files[0]


def parse_hunks(lines: Sequence[bytes], first: int) -> tuple[PatchedFile, list[ParsedHunk]]:
    """The file and the hunks of a diff whose `---` and `+++` lines are at index `first`."""
    file = parse_file(lines, first)
    # A blank line is a context line whose space an editor took away.
    signs = bytes([line[0] for line in lines]).replace(b"\n", b" ")
    hunks = []
    at = _skip_blank(lines, first + 2)
    for hunk in file:
        body = _BODY.match(signs, at + 1)
        if not lines[at].startswith(b"@@ ") or body is None:
            break
        end = at + 1 + hunk.source_length + hunk.added
        parsed = ParsedHunk(
            at + 1,
            hunk.source_start - bool(hunk.source_length),
            hunk.target_start - bool(hunk.target_length),
            hunk.section_header.encode(ENCODING).strip(),
            signs[at + 1 : end],
            [line[1:] or b"\n" for line in lines[at + 1 : end]],
            range(at + 2, end + 1),
        )
        if b"\\" in body[0]:
            end = _apply_no_newline_marks(parsed, lines, signs)
        if end > body.end():
            raise BadDiff(body.end() + 1, "this line does not start with a space, + or -")
        if not parsed.signs.strip():
            raise BadDiff(at + 1, "this hunk changes nothing")
        hunks.append(parsed)
        at = _skip_blank(lines, end)
    if at < len(lines):
        raise BadDiff(at + 1, "this line is in no hunk")
    return file, hunks


def _skip_blank(lines: Sequence[bytes], at: int) -> int:
    while at < len(lines) and not lines[at].strip():
        at += 1
    return at


def _apply_no_newline_marks(hunk: ParsedHunk, lines: Sequence[bytes], signs: bytes) -> int:
    """A hunk's counts leave out `\\ No newline at end of file`. Returns where the hunk ends."""
    count, rows, texts = len(hunk.signs), list[int](), list[bytes]()
    end = hunk.number
    while len(rows) < count or signs[end : end + 1] == b"\\":
        if signs[end] == ord("\\"):
            texts[-1] = texts[-1].removesuffix(b"\n")
        else:
            rows.append(end)
            texts.append(lines[end][1:] or b"\n")
        end += 1
    hunk.signs, hunk.texts = bytes([signs[row] for row in rows]), texts
    hunk.numbers = [row + 1 for row in rows]
    return end
