"""Spells newer syntax the old way, at the same offsets, so that any `ast` can read it."""

import re
from collections.abc import Iterator

from porter.syntax import tokens

_BRACKET = re.compile(rb"[][]")
_TYPE_PARAMETERS = re.compile(rb"(?:\b(?:def|class)|^[ \t]*type)[ \t]+[\w\x80-\xff]+[ \t]*\[", re.M)
# Each pattern's first group becomes the filler beside it.
_RESPELLED = (
    (re.compile(rb"^[ \t]*type([ \t]+)[\w\x80-\xff]+[ \t]*[=\[]", re.M), b"_"),
    (re.compile(rb"\bexcept[ \t]*(\*)"), b" "),
    (re.compile(rb"\*\w+[ \t]*:[ \t]*(\*)"), b" "),
)  # fmt: skip
_BRACKET_OR_STAR = re.compile(rb"[][(){}]|(?<=[\[,])\s*\*(?![*,])")
_BARE_EXCEPTIONS = re.compile(rb"^[ \t]*except\b[ \t\w.,*]+:", re.M)


def lowered(data: bytes, spans: list[tokens.Span]) -> bytes:
    """Without type parameters, `type`, `except*`, `a[*b]`, and the insides of f- and t-strings."""
    code = tokens.blanked(data, spans)
    out = bytearray(data)
    for start, end in spans:
        if tokens.is_formatted(data, start):
            start -= len(tokens.prefix(data, start))
            out[start:end] = b'f"'.ljust(end - start - 1) + b'"'
    for found in _TYPE_PARAMETERS.finditer(code):
        start, depth = found.end() - 1, 0
        for bracket in _BRACKET.finditer(code, start):
            depth += 1 if bracket[0] == b"[" else -1
            if not depth:
                out[start : bracket.end()] = b" " * (bracket.end() - start)
                break
    for pattern, filler in _RESPELLED:
        for found in pattern.finditer(code):
            out[found.start(1) : found.end(1)] = filler * len(found[1])
    for star in _stars_in_square_brackets(code):
        out[star] = ord(" ")
    for found in _BARE_EXCEPTIONS.finditer(code):
        out[found.start() : found.end()] = out[found.start() : found.end()].replace(b",", b"|")
    return bytes(out)


def _stars_in_square_brackets(code: bytes) -> Iterator[int]:
    opened = [b""]
    for found in _BRACKET_OR_STAR.finditer(code):
        if found[0] in b"([{":
            opened.append(found[0])
        elif found[0] in b")]}":
            del opened[max(len(opened) - 1, 1) :]
        elif opened[-1] == b"[":
            yield found.end() - 1
