"""A file as UTF-8 with its syntax tree, and the functions that restore its own encoding."""

import ast
import re
import tokenize
import warnings
from bisect import bisect_right
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

from porter.syntax import limits, newer_syntax, nodes, tokens
from porter.syntax.outline import Outline, Scope
from porter.syntax.test_ids import parent

_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n|\Z)")
_LONE_CR = re.compile(rb"\r(?!\n)")


class TextEdit(NamedTuple):
    start: int
    end: int
    text: str


class Source:
    """Offsets count bytes of `data`, as the columns of `ast` do."""

    def __init__(self, utf8: bytes) -> None:
        self.utf8 = utf8
        self._fields: dict[int, list[tokens.Field]] = {}
        self._expressions: dict[int, ast.AST] = {}
        self._definitions: dict[str, dict[int, Any]] = {}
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
        if b"\0" in self.data:  # before 3.12, `ast` raises another kind of error
            raise SyntaxError("a null byte", (None, self.line(self.data.index(b"\0")), 0, None))
        self._check_limits()
        try:
            return _parse(self.data)
        except SyntaxError:
            older = Source(newer_syntax.lowered(self.data, self.texts))
        try:
            tree = _parse(older.data)
        except SyntaxError as error:
            lines = older.line_starts
            error.lineno = self.line(lines[min(error.lineno or 1, len(lines) - 1) - 1])
            raise
        self._adopt(tree, older, 0)
        return tree

    @cached_property
    def outline(self) -> Outline:
        return Outline(self.data, self.code)

    def node(self, scope: Scope) -> Any:
        """The syntax tree of a scope."""
        if not scope.name:
            return self.tree
        outer = parent(scope.name)
        if outer not in self._definitions:
            body = self.node(self.outline.scopes[outer]).body
            found = (node for node in nodes.statements(body) if isinstance(node, nodes.Definition))
            self._definitions[outer] = {node.lineno - 1: node for node in found}
        return self._definitions[outer][scope.line]

    @cached_property
    def newline(self) -> str:
        found = re.search(rb"\r\n|\r|\n", self.utf8)
        return found[0].decode() if found else "\n"

    def fields(self, start: int) -> list[tokens.Field]:
        """The fields of the string whose quote is at `start`."""
        if start not in self._fields:
            is_formatted = tokens.is_formatted(self.data, start)
            self._fields[start] = tokens.formatted(self.data, start)[1] if is_formatted else []
        return self._fields[start]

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
        if start in self._expressions:
            return self._expressions[start]
        field = Source(b"(" + self.data[start:end].rstrip().removesuffix(b"=") + b"\n)")
        try:
            statement: Any = field.tree.body[0]
        except SyntaxError as error:
            error.lineno = self.line(start)
            raise
        self._adopt(statement, field, start - 1)
        return self._expressions.setdefault(start, statement.value)

    def _adopt(self, tree: ast.AST, read: "Source", offset: int) -> None:
        """Give the nodes of a tree that was read from other text their places in this one."""
        todo: list[Any] = [tree]
        for node in todo:
            if hasattr(node, "end_lineno"):
                start = offset + read.line_starts[node.lineno - 1] + node.col_offset
                node.end_lineno, node.end_col_offset = self._position(offset + read.end(node))
                node.lineno, node.col_offset = self._position(start)
            if not isinstance(node, ast.JoinedStr):
                todo += ast.iter_child_nodes(node)

    def _position(self, offset: int) -> tuple[int, int]:
        line = self.line(offset)
        return line, offset - self.line_starts[line - 1]

    def _check_limits(self) -> None:
        limits.check_shape(self.code)
        for start, end in self.texts:
            for field in self.fields(start) if end - start > limits.MAX_BRACKETS else ():
                if field.end - field.start > limits.MAX_BRACKETS:
                    Source(b"(%s)" % self.data[field.start + 1 : field.end - 1])._check_limits()

    def spliced(self, edits: Iterable[TextEdit]) -> bytes:
        pieces: list[bytes] = []
        at = 0
        # The sort is stable, so insertions at one offset keep their order.
        for start, end, text in sorted(edits, key=lambda edit: edit[:2]):
            pieces += self.utf8[at:start], text.encode()
            at = end
        return b"".join([*pieces, self.utf8[at:]])


def _parse(data: bytes) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # invalid escapes are upstream's business
        return ast.parse(data.decode())


def _encoding(original: bytes) -> str:
    lines = (line[0] for line in _LINE.finditer(original))
    return tokenize.detect_encoding(lines.__next__)[0]


def as_utf8(original: bytes) -> bytes:
    try:
        return original.decode(_encoding(original)).encode()
    except LookupError as error:  # a codec that is not for text
        raise SyntaxError(str(error)) from None


def encoded_like(original: bytes, utf8: bytes) -> bytes:
    """`utf8` in the original's encoding. Some have two codes for a sign: reuse old lines."""
    encoding = _encoding(original)
    if encoding.startswith("utf-8"):
        return utf8.decode().encode(encoding)
    old = {line.decode(encoding).encode(): line for line in original.splitlines(keepends=True)}
    lines = utf8.splitlines(keepends=True)
    return b"".join(old.get(line) or line.decode().encode(encoding) for line in lines)
