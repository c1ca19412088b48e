"""Which class and test each line is in.

This goes by indentation, not by `ast`, which cannot read a file with conflict markers or with
syntax newer than the running Python.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache

from msgspec import Struct

from porter.patching.edits import lines_of

_TOKEN = re.compile(
    rb'''(?P<newline>\n) | (?P<open>[(\[{]) | (?P<close>[)\]}]) | \#[^\n]* | \\\r?\n
    | """[^"\\]*(?:(?:\\.|"(?!""))[^"\\]*)*""" | "[^"\\\n]*(?:\\.[^"\\\n]*)*"'''
    rb"""| '''[^'\\]*(?:(?:\\.|'(?!''))[^'\\]*)*''' | '[^'\\\n]*(?:\\.[^'\\\n]*)*'""",
    re.VERBOSE | re.DOTALL,
)
_DEFINITION = re.compile(rb"(class|def|async\s+def)\s+([\w\x80-\xff]+)")
_MARKER = re.compile(rb"(?:<{7}|\|{7}|={7}|>{7})(?:\s|$)")


class Scope(Struct):
    """A class, or a function that is not inside another, with its decorators and comments."""

    start: int
    end: int
    is_class: bool


class Outline(Struct, frozen=True):
    lines: list[bytes]
    scopes: dict[str, Scope]  # by `Class::test`; "" is the module, and a repeat is `name#2`
    owners: list[str]  # for each line, the innermost scope

    def text(self, name: str) -> list[bytes]:
        return self.lines[self.scopes[name].start : self.scopes[name].end]

    def owners_of(self, start: int, end: int) -> set[str]:
        """The scopes that these lines are in. Blank lines are in none."""
        return {self.owners[at] for at in range(start, end) if self.lines[at].strip()}


def parent(name: str) -> str:
    return name.rpartition("::")[0]


def leaf(name: str) -> str:
    return name.rpartition("::")[2].partition("#")[0]


def enclosing(names: Iterable[str]) -> str:
    """The innermost scope that holds all of these."""
    shared = []
    for parts in zip(*(name.split("::") for name in names), strict=False):
        if len(set(parts)) > 1:
            break
        shared.append(parts[0])
    return "::".join(shared)


def statements(source: bytes) -> Iterator[tuple[int, int]]:
    """The first line of each logical line, and the one after its last."""
    first = line = depth = 0
    for token in _TOKEN.finditer(source + b"\n"):
        kind = token.lastgroup
        if kind == "newline":
            line += 1
            if depth <= 0:
                yield first, line
                first, depth = line, 0
        elif kind:
            depth += 1 if kind == "open" else -1
        else:
            line += token[0].count(b"\n")
    yield first, line


@lru_cache(maxsize=8)
def outline(source: bytes) -> Outline:
    lines = lines_of(source)
    scopes = {"": Scope(0, len(lines), is_class=True)}
    stack = [(-1, "")]
    seen: Counter[str] = Counter()
    lead: int | None = None  # where the comments and decorators above a definition began
    decorated = False
    for first, after in statements(source):
        line = lines[first].removeprefix(b"\xef\xbb\xbf") if first < len(lines) else b""
        code = line.lstrip()
        if not code or _MARKER.match(line):
            lead = lead if decorated else None
            continue
        indent = len(line[: -len(code)].lstrip(b"\f").expandtabs())
        comment = code.startswith(b"#")
        while not comment and indent <= stack[-1][0]:
            stack.pop()
        for level, name in stack[1:]:
            if indent > level:
                scopes[name].end = min(after, len(lines))
        level, outer = stack[-1]
        if indent > level and not scopes[outer].is_class:
            lead = None
        elif comment or code.startswith(b"@"):
            lead = first if lead is None else lead
            decorated = decorated or not comment
        else:
            if definition := _DEFINITION.match(code):
                name = f"{outer}::{definition[2].decode(errors='replace')}".removeprefix("::")
                seen[name] += 1
                name += f"#{seen[name]}" if seen[name] > 1 else ""
                start = first if lead is None else lead
                scopes[name] = Scope(start, min(after, len(lines)), definition[1] == b"class")
                stack.append((indent, name))
            lead, decorated = None, False
    owners = [""] * len(lines)
    for name, scope in scopes.items():
        owners[scope.start : scope.end] = [name] * (scope.end - scope.start)
    return Outline(lines, scopes, owners)
