"""A source file whose functions are parsed only when something looks into them.

Parsing is the largest cost of a port, and most functions of a large file never mention CUDA.
"""

import ast
import gc
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from porter.syntax.limits import PastLimit
from porter.syntax.outline import Scope
from porter.syntax.source import Source
from porter.syntax.tokens import Span

# What reading a file, or the body of a function, may raise.
UNREADABLE = (SyntaxError, UnicodeError, RecursionError, MemoryError, PastLimit)
SMALL = 16 * 2**10  # bytes of a file that is parsed at once


@contextmanager
def collector_paused() -> Iterator[None]:
    """A tree has no cycles, and the garbage collector would walk it again and again."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


class LazySource(Source):
    def __init__(self, utf8: bytes, wanted: Iterable[Span] = ()) -> None:
        """The functions that hold one of the `wanted` spans are parsed with the file."""
        super().__init__(utf8)
        self._wanted = sorted(start for start, _ in wanted)
        self._unparsed: dict[int, Scope] = {}  # by the line of `def`

    @cached_property
    def tree(self) -> ast.Module:
        if len(self.data) <= SMALL or b"\0" in self.data:
            return super().tree
        lines, done = self.line_starts, 0
        pieces: list[bytes] = []
        for scope in self.outline.scopes.values():
            if scope.is_class or scope.end - scope.body < 2:
                continue
            start, body, end = lines[scope.start], lines[scope.body], lines[scope.end]
            is_wanted = bisect_left(self._wanted, start) < bisect_left(self._wanted, end)
            if not is_wanted and (placeholder := self._placeholder(scope, body, end)):
                pieces += self.data[done:body], placeholder
                done = end
                self._unparsed[scope.line + 1] = scope
        try:
            return Source(b"".join([*pieces, self.data[done:]])).tree
        except SyntaxError:
            self._unparsed.clear()
            return super().tree  # which names the first error

    def parse_body(self, function: Any) -> None:
        """Give a function of the tree its real body."""
        if scope := self._unparsed.pop(function.lineno, None):
            lines = self.line_starts
            block = Source(b"if 1:\n" + self.data[lines[scope.body] : lines[scope.end]])
            try:
                statement: Any = block.tree.body[0]
            except SyntaxError as error:
                error.lineno = (error.lineno or 1) + scope.body - 1
                raise
            function.body = ast.increment_lineno(statement, scope.body - 1).body

    def _placeholder(self, scope: Scope, start: int, end: int) -> bytes:
        """A `()` with as many lines as the body, which ends where the body's code does."""
        last = start + len(self.code[start:end].rstrip())
        line = self.line(last - 1) - 1
        if line <= scope.body:
            return b""
        indent = self.indent(self.code.index(b"def", self.line_starts[scope.line])).encode()
        closing = b")".rjust(last - self.line_starts[line])
        return indent + b" (" + b"\n" * (line - scope.body) + closing + b"\n" * (scope.end - line)
