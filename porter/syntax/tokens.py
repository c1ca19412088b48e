"""Finds where the strings and comments of a file start and end.

`ast` drops comments, joins adjacent strings and, before 3.12, misplaces the parts of an f-string.
`tokenize` is slower than all the rules together, and splits f-strings differently by version.
"""

import re
from typing import NamedTuple

Span = tuple[int, int]

_TOKEN = re.compile(
    rb"""\#[^\n]*
    |\"\"\"[^"\\]*(?:(?:\\.|"(?!""))[^"\\]*)*\"\"\"
    |'''[^'\\]*(?:(?:\\.|'(?!''))[^'\\]*)*'''
    |"[^"\\\n]*(?:\\(?:\r\n|.)[^"\\\n]*)*"
    |'[^'\\\n]*(?:\\(?:\r\n|.)[^'\\\n]*)*'
    |["']  # an f-string whose field spans lines
    """,
    re.VERBOSE | re.DOTALL,
)
_PREFIX = re.compile(rb"(?<!\w)(?:[rR]?[bBfFtT]|[bBfFtT]?[rR]|[uU])\Z")
_IN_TEXT = re.compile(rb"""\\N\{[^}]*\}|\\[^{}]|\{\{|\{|["']""", re.DOTALL)
_IN_FIELD = re.compile(rb"""[][(){}"'#:]|!(?!=)""")
_WORD_OR_SIGN = re.compile(rb"[\w\x80-\xff]+|\S")
_BRACE = re.compile(rb"[{}]")


class Field(NamedTuple):
    """The `{...}` of an f-string."""

    start: int
    end: int
    code_end: int  # where the conversion or the format begins


def prefix(data: bytes, start: int) -> bytes:
    """The letters before the quote at `start`, in lower case."""
    found = _PREFIX.search(data, max(start - 2, 0), start)
    return found[0].lower() if found else b""


def is_formatted(data: bytes, start: int) -> bool:
    return data[start] != ord("#") and bool(prefix(data, start).strip(b"rbu"))


def scan(data: bytes, start: int, end: int, *, tolerant: bool = False) -> list[Span]:
    """The strings, without their prefixes, and the comments between two offsets.

    An f-string that does not end is a SyntaxError, unless `tolerant` is true.
    """
    spans = []
    search = _TOKEN.search
    reads_fields = True
    while found := search(data, start, end):
        first, start = found.span()
        if data[first - 1] in b"fFrRtT" and reads_fields and is_formatted(data, first):
            try:
                start = formatted(data, first)[0]
            except (SyntaxError, RecursionError):
                if not tolerant:
                    raise
                reads_fields = False  # each further try could read to the end of the file
        spans.append((first, start))
    return spans


def split(data: bytes) -> list[bytes]:
    """The comments, strings, words and single signs of any text. A prefix is a word of its own."""
    parts: list[bytes] = []
    done = 0
    for start, end in scan(data, 0, len(data), tolerant=True):
        parts += _WORD_OR_SIGN.findall(data, done, start)
        parts.append(data[start:end])
        done = end
    return parts + _WORD_OR_SIGN.findall(data, done)


def formatted(data: bytes, start: int) -> tuple[int, list[Field]]:
    """The end and the fields of the f-string whose quote is at `start`."""
    quote = data[start : start + 1]
    if data.startswith(quote * 3, start):
        quote *= 3
    fields: list[Field] = []
    at = start + len(quote)
    while found := _IN_TEXT.search(data, at):
        at = found.end()
        if data.startswith(quote, found.start()):
            return found.start() + len(quote), fields
        if found[0] == b"{":
            fields.append(_field(data, found.start()))
            at = fields[-1].end
    raise SyntaxError("unterminated f-string", (None, data.count(b"\n", 0, start) + 1, 0, None))


def _field(data: bytes, start: int) -> Field:
    at, depth = start + 1, 0
    while found := _IN_FIELD.search(data, at):
        at, mark = found.end(), found[0]
        if mark in b"\"'#":
            if is_formatted(data, found.start()):
                at = formatted(data, found.start())[0]
            elif token := _TOKEN.match(data, found.start()):
                at = token.end()
        elif mark in b"([{":
            depth += 1
        elif depth:
            depth -= mark in b")]}"
        else:
            for brace in _BRACE.finditer(data, found.start()):
                depth += 1 if brace[0] == b"{" else -1
                if depth < 0:
                    return Field(start, brace.end(), found.start())
            break
    return Field(start, len(data), len(data))


def blanked(data: bytes, spans: list[Span]) -> bytes:
    """The code alone, at the same offsets: strings are left as zeros, and comments as spaces."""
    code = bytearray(data)
    for start, end in spans:
        code[start:end] = (b" " if data[start] == ord("#") else b"0") * (end - start)
    return bytes(code)
