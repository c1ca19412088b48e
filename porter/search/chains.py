"""Reads a chain such as `torch.cuda.Stream().query` out of source text, without parsing it."""

import re

from porter.search.query import Name

CALLED = "()"  # a part of a name: what comes before it was called
UNKNOWN = "?"  # the first part of a name that is taken from a value of unknown type

_REACH = 2000  # bytes within which a chain must end
_BRACKET = re.compile(rb"[()]")
_ANOTHER_CALL = re.compile(rb"(?:\.\w+)+\(")
_END_OF_STATEMENT = re.compile(rb"[ \t]*(?:#|\r?$)", re.MULTILINE)
# A chain is found by its last word, so these are matched against reversed text.
_DOT = re.compile(rb"[\s\\]*\.[\s\\]*")
_WORD = re.compile(rb"\w+")
# `getattr(torch.cuda, "name")` and `patch.object(torch.cuda, "name")` name a member too.
_NAMERS = b"|".join(word[::-1] for word in (b"getattr", b"hasattr", b"setattr", b"object"))
_AS_ARGUMENT = re.compile(rb"""["']\s*,(?=[\w.]+\s*\((?:%b)\b)""" % _NAMERS)


def chain_ending_with(source: bytes, offset: int, word: str) -> Name:
    """The chain whose last word is at `offset`."""
    if not source[max(offset - 80, 0) : offset].rstrip().endswith((b".", b'"', b"'")):
        return (word,)
    left, parts = _reversed_before(source, offset), [word]
    step = _AS_ARGUMENT.match(left) or _DOT.match(left)
    while step:
        at = step.end()
        if left.startswith(b")", at):
            parts.append(CALLED)
            at = _past_brackets(left, at)
        if not (found := _WORD.match(left, at)):
            return (UNKNOWN, *reversed(parts))
        parts.append(found[0][::-1].decode())
        step = _DOT.match(left, found.end())
    return tuple(reversed(parts))


def call_before(source: bytes, end: int) -> Name:
    """The call whose closing bracket comes just before an offset."""
    left = _reversed_before(source, end)
    if not (callee := _WORD.match(left, _past_brackets(left, 0))):
        return (UNKNOWN,)
    return (*chain_ending_with(source, end - callee.end(), callee[0][::-1].decode()), CALLED)


def call_from(source: bytes, at: int) -> Name:
    """The whole of a statement's `a().b()`, given the offset after its first bracket."""
    depth = 1
    for bracket in _BRACKET.finditer(source, at, at + _REACH):
        depth += 1 if bracket[0] == b"(" else -1
        if depth == 0 and not _ANOTHER_CALL.match(source, bracket.end()):
            is_whole = _END_OF_STATEMENT.match(source, bracket.end())
            return call_before(source, bracket.end()) if is_whole else (UNKNOWN,)
    return (UNKNOWN,)


def _reversed_before(source: bytes, end: int) -> bytes:
    return source[max(end - _REACH, 0) : end][::-1]


def _past_brackets(left: bytes, at: int) -> int:
    """In reversed text, the offset after the bracket that matches the one at `at`."""
    depth = 0
    for bracket in _BRACKET.finditer(left, at):
        depth += 1 if bracket[0] == b")" else -1
        if depth == 0:
            return bracket.end()
    return len(left)
