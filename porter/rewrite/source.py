"""One file as UTF-8, with its syntax tree, and the way back to its own bytes."""

import ast
import re
import tokenize
import warnings
from bisect import bisect_right
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

from porter.rewrite import limits, newer_syntax, tokens

_LONE_CR = re.compile(rb"\r(?!\n)")


class Edit(NamedTuple):
    start: int
    end: int
    text: str


class Source:
    """Offsets count bytes of `data`, as the columns of `ast` do."""

    def __init__(self, utf8: bytes) -> None:
        self.utf8 = utf8
        self.data = _LONE_CR.sub(b"\n", utf8) if b"\r" in utf8 else utf8

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *accumulate(map(len, self.data.splitlines(keepends=True)))]

    @cached_property
    def texts(self) -> list[tokens.Span]:
        return tokens.scan(self.data, 0, len(self.data))

    @cached_property
    def code(self) -> bytes:
        return tokens.blanked(self.data, self.texts)

    @cached_property
    def tree(self) -> ast.Module:
        limits.check_shape(self.code)
        return _parse(self.data, self.texts)

    @cached_property
    def newline(self) -> str:
        found = re.search(rb"\r\n|\r|\n", self.utf8)
        return found[0].decode() if found else "\n"

    def line(self, offset: int) -> int:
        return bisect_right(self.line_starts, offset)

    def start(self, node: Any) -> int:
        """Where a node starts. A definition starts with the line of its first decorator."""
        if decorators := getattr(node, "decorator_list", None):
            return self.code.rfind(b"@", 0, self.start(decorators[0]))
        return self.line_starts[node.lineno - 1] + node.col_offset

    def end(self, node: Any) -> int:
        return self.line_starts[node.end_lineno - 1] + node.end_col_offset

    def span(self, node: ast.AST) -> tokens.Span:
        return self.start(node), self.end(node)

    def text(self, start: int, end: int) -> str:
        return self.utf8[start:end].decode()

    def indent(self, offset: int) -> str:
        """The white space that starts the line of `offset`."""
        before = self.text(self.line_starts[self.line(offset) - 1], offset)
        return before[: len(before) - len(before.lstrip())].rpartition("\f")[2]

    def expression(self, start: int, end: int) -> ast.AST:
        """The tree of an f-string's field, placed where it lies in the file."""
        line = self.line(start)
        column = start - self.line_starts[line - 1]
        code = b"(" + self.data[start:end].rstrip().removesuffix(b"=") + b"\n,)"
        spans = tokens.scan(code, 0, len(code))
        limits.check_shape(tokens.blanked(code, spans))
        tree = _parse(code, spans).body[0]
        node: Any
        for node in ast.walk(tree):
            if hasattr(node, "lineno"):
                node.col_offset += (node.lineno == 1) * (column - 1)
                node.end_col_offset += (node.end_lineno == 1) * (column - 1)
                node.lineno += line - 1
                node.end_lineno = min(node.end_lineno + line - 1, len(self.line_starts))
        return tree.value  # type: ignore[attr-defined]

    def spliced(self, edits: Iterable[Edit]) -> bytes:
        pieces, at = [], 0
        # The sort is stable, so insertions at one offset keep their order.
        for start, end, text in sorted(edits, key=lambda edit: edit[:2]):
            pieces += self.utf8[at:start], text.encode()
            at = end
        return b"".join([*pieces, self.utf8[at:]])


def _parse(data: bytes, spans: list[tokens.Span]) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # invalid escapes are upstream's business
        try:
            return ast.parse(data.decode())
        except SyntaxError:
            return ast.parse(newer_syntax.lowered(data, spans).decode())


def encoding_of(original: bytes) -> str:
    return tokenize.detect_encoding(iter(original.splitlines(keepends=True)).__next__)[0]


def encoded_like(original: bytes, utf8: bytes) -> bytes:
    """`utf8` in the original's encoding. Some have two codes for a sign: reuse old lines."""
    encoding = encoding_of(original)
    if encoding.startswith("utf-8"):
        return utf8.decode().encode(encoding)
    old = {line.decode(encoding).encode(): line for line in original.splitlines(keepends=True)}
    lines = utf8.splitlines(keepends=True)
    return b"".join(old.get(line) or line.decode().encode(encoding) for line in lines)
