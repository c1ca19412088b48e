"""Finds words by substring, and walks the tree only along the way to each."""

import ast
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

from porter.analysis.lazy_source import LazySource
from porter.syntax import tokens
from porter.syntax.nodes import Function

WORD = re.compile(rb"[\w\x80-\xff]+")
_WORD_BYTES = frozenset(b"_0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ")
_WORD_BYTES |= frozenset(range(128, 256))
_UNPLACED = (ast.arguments, ast.comprehension, ast.withitem, ast.match_case)


class Mention(NamedTuple):
    start: int
    end: int
    path: list[Any]  # the nodes that hold it, from the module down
    token: tokens.Span | None  # the string or comment that it is in


def word_ending(data: bytes, end: int) -> tokens.Span:
    start = end
    while start and data[start - 1] in _WORD_BYTES:
        start -= 1
    return start, end


def words_with(stems: Iterable[bytes], haystack: bytes) -> set[tokens.Span]:
    """The whole words that hold one of the stems."""
    patterns = _patterns(frozenset(stems))
    ends = (found.end() for pattern in patterns for found in pattern.finditer(haystack))
    return {word_ending(haystack, end) for end in ends}


def whole_words(names: set[str], data: bytes) -> set[tokens.Span]:
    wanted = {name.encode() for name in names}
    if len(wanted) > 50:  # one slow pass, instead of a quick one for each
        return {word.span() for word in WORD.finditer(data) if word[0] in wanted}
    return {span for span in words_with(wanted, data) if data[slice(*span)] in wanted}


@lru_cache(maxsize=64)
def _patterns(stems: frozenset[bytes]) -> list[re.Pattern[bytes]]:
    """One pattern for the stems that start alike, because `re` finds a fixed start quickly."""
    groups = (group for _, group in groupby(sorted(stems), key=lambda stem: stem[:2]))
    choices = (b"|".join(map(re.escape, group)) for group in groups)
    return [re.compile(rb"(?:%b)[\w\x80-\xff]*" % each) for each in choices]


def word_spans(word: bytes, data: bytes, start: int, end: int) -> Iterator[tokens.Span]:
    """The places between two offsets where `word` stands as a whole word."""
    while (start := data.find(word, start, end)) >= 0:
        after = start + len(word)
        if _WORD_BYTES.isdisjoint(data[max(start - 1, 0) : start] + data[after : after + 1]):
            yield start, after
        start = after


def mentions(source: LazySource, spans: Iterable[tokens.Span]) -> Iterator[Mention]:
    path: list[Any] = [source.tree]
    for start, end in sorted(spans):
        while len(path) > 1 and source.end(path[-1]) <= start:
            path.pop()
        _descend(source, path, start)
        yield _within(source, path[:], source.texts, start, end)


def _within(
    source: LazySource, path: list[Any], spans: list[tokens.Span], start: int, end: int
) -> Mention:
    index = bisect_right(spans, (start, len(source.data))) - 1
    if index < 0 or spans[index][1] <= start:
        return Mention(start, end, path, None)
    token = spans[index]
    fields = source.fields(token[0])
    index = bisect_right(fields, (start,)) - 1
    if index >= 0 and start < (field := fields[index]).code_end:
        path.append(source.expression(field.start + 1, field.code_end))
        _descend(source, path, start)
        inner = tokens.scan(source.data, field.start + 1, field.code_end)
        return _within(source, path, inner, start, end)
    return Mention(start, end, path, token)


def _descend(source: LazySource, path: list[Any], offset: int) -> None:
    while type(path[-1]) is not ast.JoinedStr and (child := _child(source, path[-1], offset)):
        path.append(child)
        if isinstance(child, Function):
            source.parse_body(child)


def _child(source: LazySource, node: Any, offset: int) -> Any:
    for field in node._fields:
        value = getattr(node, field)
        candidates: Iterable[Any]
        if type(value) is not list:
            candidates = (value,)
        elif (
            len(value) > 4 and hasattr(value[0], "lineno") and field not in ("keys", "kw_defaults")
        ):
            candidates = value[(index := bisect_right(value, offset, key=source.end)) : index + 1]
        elif field == "keys" and isinstance(node, ast.Dict):
            candidates = value[
                (index := bisect_right(node.values, offset, key=source.end)) : index + 1
            ]
        else:
            candidates = value
        for child in candidates:
            if hasattr(child, "end_lineno"):
                if offset < source.end(child) and source.start(child) <= offset:
                    return child
            elif isinstance(child, _UNPLACED) and (found := _child(source, child, offset)):
                return found
    return None
