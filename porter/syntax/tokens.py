"""Where a file's strings and comments lie.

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


def scan(data: bytes, start: int, end: int) -> list[Span]:
    """The strings, without their prefixes, and the comments between two offsets."""
    spans = []
    search = _TOKEN.search
    while found := search(data, start, end):
        first, start = found.span()
        if data[first - 1] in b"fFrRtT" and is_formatted(data, first):
            start = formatted(data, first)[0]
        spans.append((first, start))
    return spans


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
