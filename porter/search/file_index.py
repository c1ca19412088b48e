"""What a search needs to know of one file: its scopes, its imports, and what is not code."""

import re
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate, chain

from msgspec import Struct

from porter.syntax import tokens
from porter.syntax.outline import Outline, Scope, ScopeTree

_IMPORTED = re.compile(rb"import\b[ \t]*(\([^()]*\)|(?:[^\n\\;]|\\\r?\n)+)")
_BEFORE_IMPORT = re.compile(rb"(?:.*[:;])?[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?")
_ONE_NAME = re.compile(r"([\w.]+|\*)(?:\s+as\s+(\w+))?")


class Import(Struct, frozen=True, array_like=True):
    name: str  # what it binds; `*` for a star import
    target: str  # the dotted name of what is bound
    start: int  # the offsets of the statement
    end: int


class FileIndex(Struct, array_like=True, dict=True):
    scopes: dict[str, Scope]
    imports: list[Import]
    # A unit is a function, a class, or an assignment outside any function. Each offset of
    # `starts` begins a stretch of the file that belongs to the unit at the same index.
    starts: list[int]
    units: list[str]
    packed_spans: bytes  # the start and the end of each string and comment

    @cached_property
    def tree(self) -> ScopeTree:
        return ScopeTree(self.scopes)

    @cached_property
    def _spans(self) -> "array[int]":
        return array("I", self.packed_spans)

    def span_start(self, offset: int) -> int | None:
        """Where the string or comment around an offset starts. None in code."""
        at = bisect_right(self._spans, offset)
        return self._spans[at - 1] if at % 2 else None

    @cached_property
    def _import_bounds(self) -> list[int]:
        return [at for pair in dict.fromkeys((i.start, i.end) for i in self.imports) for at in pair]

    def is_in_import(self, offset: int) -> bool:
        return bisect_right(self._import_bounds, offset) % 2 == 1

    def unit_at(self, offset: int) -> str:
        return self.units[bisect_right(self.starts, offset) - 1]

    def stretch_at(self, offset: int) -> tuple[int, int | None]:
        """Where the stretch around an offset starts and ends."""
        at = bisect_right(self.starts, offset)
        return self.starts[at - 1], self.starts[at] if at < len(self.starts) else None


def build(source: bytes) -> FileIndex:
    spans = tokens.scan(source, 0, len(source), tolerant=True)
    code = tokens.blanked(source, spans)
    found = Outline(source, code)
    owners = list(found.owners)
    for each in found.assignments:
        name = f"{each.owner}::{','.join(each.names)}".removeprefix("::")
        if name not in found.scopes:
            owners[each.start : each.end] = [name] * (each.end - each.start)
    offsets = [0, *accumulate(map(len, found.lines))]
    firsts = [n for n, owner in enumerate(owners) if n == 0 or owner != owners[n - 1]]
    packed = array("I", chain.from_iterable(spans)).tobytes()
    starts, units = [offsets[n] for n in firsts], [owners[n] for n in firsts]
    return FileIndex(found.scopes, list(imports_in(code)), starts, units, packed)


def imports_in(code: bytes) -> Iterator[Import]:
    for found in _IMPORTED.finditer(code):
        start = code.rfind(b"\n", 0, found.start()) + 1
        before = _BEFORE_IMPORT.fullmatch(code[start : found.start()].removeprefix(b"\xef\xbb\xbf"))
        if before is None:
            continue
        package = (before[1] or b"").decode().strip(".")
        for name, alias in _ONE_NAME.findall(found[1].decode(errors="replace")):
            if before[1] is None and not alias:
                yield Import(name, name, start, found.end())  # also for `import a.b`, as `a.b`
            else:
                yield Import(alias or name, f"{package}.{name}".strip("."), start, found.end())
