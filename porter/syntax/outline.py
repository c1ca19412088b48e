"""Finds the classes, tests and other functions of a file, and the lines that each one covers.

This goes by indentation, because `ast` cannot read a file with conflict markers or with syntax
newer than the running Python. `Source.node` gives the syntax tree of what is found here.
Lines count from 0, and a range leaves out its end.
"""

import io
import re
from codecs import BOM_UTF8
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import accumulate

from msgspec import Struct

from porter.syntax import tokens
from porter.syntax.test_ids import join_id, leaf, parent

DEFINITION = re.compile(rb"[ \t]*(class|def|async[\s\\]+def)[\s\\]+([\w\x80-\xff]+)")
_ASSIGNMENT = re.compile(
    rb"(?!(?:else|try|finally|except)\b)([\w\x80-\xff.,*() \t]+)(?::[^=\n]+)?=(?!=)"
)
_MARKER = re.compile(rb"^(?:(?:<{7}|\|{7}|>{7})(?: [^\n]*)?|={7})(?=\r?$)", re.MULTILINE)
_SAME_BRACKETS = bytes.maketrans(b"[{]}", b"(())")


class Scope(Struct):
    """A class or a function, with the decorators and comments above it."""

    name: str  # `Class::test`; "" is the module, and a second definition is `name#2`
    start: int
    line: int  # the line of `class` or `def`
    body: int  # the line after that statement
    end: int
    is_class: bool  # true for the module too
    is_test: bool = False  # a function named `test...` in a class or in the module
    bases: tuple[str, ...] = ()  # the last name of each base class


class Assignment(Struct, frozen=True):
    """An assignment in the module or in a class, outside any function."""

    names: tuple[str, ...]
    owner: str
    start: int
    end: int


class ScopeTree:
    """The classes and functions of a file, and how they nest and inherit. It needs no text."""

    def __init__(self, scopes: dict[str, Scope]) -> None:
        self.scopes = scopes  # by name, in the order of the file

    @property
    def tests(self) -> list[Scope]:
        return [scope for scope in self.scopes.values() if scope.is_test]

    def members(self, name: str) -> list[Scope]:
        """The classes and functions that are directly in a scope."""
        return self._members.get(name, [])

    def lineage(self, name: str) -> list[Scope]:
        """A class and those of its base classes that this file defines, nearest first."""
        found, seen = [self.scopes[name]], {name}
        for each in found:
            for scope in (scope for base in each.bases for scope in self.classes.get(base, ())):
                if scope.name not in seen:
                    seen.add(scope.name)
                    found.append(scope)
        return found

    def methods(self, name: str) -> dict[str, Scope]:
        """The functions of a class by their own names, with those inherited in this file."""
        members = (m for each in reversed(self.lineage(name)) for m in self.members(each.name))
        return {leaf(member.name): member for member in members if not member.is_class}

    @cached_property
    def _members(self) -> dict[str, list[Scope]]:
        members = defaultdict(list)
        for name, scope in self.scopes.items():
            if name:
                members[parent(name)].append(scope)
        return members

    @cached_property
    def classes(self) -> dict[str, list[Scope]]:
        """By their own names."""
        classes = defaultdict(list)
        for name, scope in self.scopes.items():
            if name and scope.is_class:
                classes[leaf(name)].append(scope)
        return classes


class Outline(ScopeTree):
    """`code` is the source with its strings and comments blanked, if the caller has that.

    Functions and classes inside a function are not found.
    """

    def __init__(self, source: bytes, code: bytes | None = None) -> None:
        self.source = source
        self._code = (code_of(source) if code is None else code).translate(_SAME_BRACKETS)
        reader = _OutlineReader(source, self._code)
        reader.read()
        super().__init__(reader.scopes)
        self.assignments = reader.assignments

    @cached_property
    def lines(self) -> list[bytes]:
        return lines_of(self.source)

    @cached_property
    def owners(self) -> list[str]:
        """The name of the innermost scope of each line."""
        owners = [""] * self.scopes[""].end
        for name, scope in self.scopes.items():
            owners[scope.start : scope.end] = [name] * (scope.end - scope.start)
        return owners

    def text(self, name: str) -> list[bytes]:
        return self.lines[self.scopes[name].start : self.scopes[name].end]

    def owners_of(self, start: int, end: int) -> set[str]:
        """The scopes that these lines are in. Blank lines are in none."""
        return {self.owners[at] for at in range(start, end) if self.lines[at].strip()}

    def statements(self, ends: dict[int, int], name: str = "") -> Iterator[tuple[int, int]]:
        """The lines of each statement of a scope. `ends` says where some end, by first line."""
        cursor, scope = _Cursor(self.source, self._code), self.scopes[name]
        end = scope.start
        while end < scope.end:
            if end != cursor.line:
                cursor.line, cursor.offset = end, self._offsets[end]
            start = end
            cursor.pass_statement()
            end = ends.get(start, cursor.line)
            yield start, end

    @cached_property
    def _offsets(self) -> list[int]:
        return [0, *accumulate(map(len, self.lines))]


@lru_cache(maxsize=8)
def outline(source: bytes) -> Outline:
    """The outline of any text, also if it has conflict markers or is not Python."""
    return Outline(source)


def lines_of(data: bytes | None) -> list[bytes]:
    """Splits lines as git does: unlike in `splitlines`, a lone CR does not end a line."""
    return io.BytesIO(data or b"").readlines()


def code_of(source: bytes) -> bytes:
    """The code alone, at the same offsets: strings become zeros, and comments become spaces."""
    if b"<<<<<<<" in source or b">>>>>>>" in source:
        source = _MARKER.sub(lambda marker: b" " * len(marker[0]), source)
    return tokens.blanked(source, tokens.scan(source, 0, len(source), tolerant=True))


def statements(source: bytes) -> Iterator[tuple[int, int]]:
    """The lines of each statement. A block's header, a comment and a blank line are one each."""
    cursor = _Cursor(source, code_of(source).translate(_SAME_BRACKETS))
    while cursor.offset < len(source):
        first = cursor.line
        cursor.pass_statement()
        yield first, cursor.line


def indent_of(line: bytes) -> int:
    return len(line[: len(line) - len(line.lstrip())].rpartition(b"\f")[2].expandtabs())


@lru_cache(maxsize=64)
def _next_line_not_deeper_than(indent: bytes) -> re.Pattern[bytes]:
    return re.compile(rb"\n(?!%b[ \t]|[ \t\f\r]*\n)" % indent)


class _Cursor:
    """A position at the start of a statement, which moves down the file."""

    def __init__(self, source: bytes, code: bytes) -> None:
        self.source = source
        self.code = code  # with round brackets only
        self.offset = len(BOM_UTF8) if source.startswith(BOM_UTF8) else 0
        self.line = 0

    def pass_statement(self) -> None:
        code, at, depth = self.code, self.offset, 0
        while True:
            end = code.find(b"\n", at) + 1 or len(code)
            depth += code.count(b"(", at, end) - code.count(b")", at, end)
            if end == len(code) or not self._continues(end, depth):
                return self._move(end)
            at = end

    def pass_block(self, header: bytes) -> None:
        """Move past the last code that is indented under `header`, without reading each line."""
        code, at, depth = self.code, self.offset, 0
        level = indent_of(header)
        search = _next_line_not_deeper_than(header[: len(header) - len(header.lstrip())]).search
        while at < len(code):
            found = search(code, at - 1)
            end = found.end() if found else len(code)
            depth += code.count(b"(", at, end) - code.count(b")", at, end)
            at = code.find(b"\n", end) + 1 or len(code)
            line = code[end:at]
            if line.strip() and indent_of(line) <= level and not self._continues(end, depth):
                at = end
                break
            depth += line.count(b"(") - line.count(b")")
        if length := len(code[self.offset : at].rstrip()):
            self._move(code.find(b"\n", self.offset + length) + 1 or len(code))

    def _continues(self, offset: int, depth: int) -> bool:
        """Whether the line at `offset` belongs to the statement above it."""
        if self.code.endswith((b"\\\n", b"\\\r\n"), 0, offset):
            return True
        # The sides of a conflict can leave a bracket open, but no bracket holds a definition.
        return depth > 0 and not DEFINITION.match(self.code, offset)

    def _move(self, offset: int) -> None:
        self.line += self.source.count(b"\n", self.offset, offset - 1) + 1
        self.offset = offset


class _OutlineReader:
    def __init__(self, source: bytes, code: bytes) -> None:
        self.cursor = _Cursor(source, code)
        count = source.count(b"\n", 0, -1) + 1 if source else 0
        self.scopes = {"": Scope("", 0, 0, 0, count, is_class=True)}
        self.assignments: list[Assignment] = []
        self._open = [(-1, self.scopes[""])]  # the scopes around the cursor, with their indents
        self._seen: Counter[str] = Counter()

    def read(self) -> None:
        cursor = self.cursor
        lead: int | None = None  # where the comments and decorators above a definition begin
        decorated = False
        while cursor.offset < len(cursor.source):
            offset, first = cursor.offset, cursor.line
            cursor.pass_statement()
            text = cursor.source[offset : cursor.offset]
            code = cursor.code[offset : cursor.offset].strip()
            is_comment = not code and text.lstrip().startswith(b"#")
            if not code and not is_comment:
                lead = lead if decorated else None
                continue
            indent = indent_of(text)
            while not is_comment and indent <= self._open[-1][0]:
                self._open.pop()
            self._extend(indent)
            level, outer = self._open[-1]
            if indent > level and not outer.is_class:
                lead = None
            elif is_comment or code.startswith(b"@"):
                lead = first if lead is None else lead
                decorated = decorated or not is_comment
            else:
                if found := DEFINITION.match(code):
                    scope = self._define(found, first if lead is None else lead, first, indent)
                    if not scope.is_class:
                        cursor.pass_block(text)
                        self._extend(indent + 1)
                elif outer.is_class:
                    self._note_assignment(code, outer, first)
                lead, decorated = None, False

    def _note_assignment(self, code: bytes, outer: Scope, first: int) -> None:
        found = _ASSIGNMENT.match(code)
        if found and found[1].count(b"(") == found[1].count(b")"):
            names = tuple(re.findall(r"[\w.]+", found[1].decode(errors="replace")))
            self.assignments.append(Assignment(names, outer.name, first, self.cursor.line))

    def _extend(self, indent: int) -> None:
        """Let each open scope that holds a line with this indent reach to the cursor."""
        for level, scope in self._open[1:]:
            if indent > level:
                scope.end = self.cursor.line

    def _define(self, found: re.Match[bytes], start: int, line: int, indent: int) -> Scope:
        outer, own_name = self._open[-1][1], found[2].decode(errors="replace")
        name = join_id(outer.name, own_name)
        self._seen[name] += 1
        if self._seen[name] > 1:
            name += f"#{self._seen[name]}"
        scope = Scope(name, start, line, self.cursor.line, self.cursor.line, found[1] == b"class")
        if scope.is_class:
            scope.bases = _bases(found.string[found.end() :])
        else:
            scope.is_test = outer.is_class and own_name.startswith("test")
        self.scopes[name] = scope
        self._open.append((indent, scope))
        return scope


def _bases(header: bytes) -> tuple[str, ...]:
    """The base classes in what follows a class's name, where every bracket is a round one."""
    listed, depth = [b""], 0
    for part in re.split(rb"([():])", header):
        if part == b":" and not depth:
            break
        if part == b"(":
            depth += 1
            if depth == 1:  # type parameters come first
                listed = [b""]
        elif part == b")":
            depth -= 1
        elif depth == 1:
            listed.append(part)
    bases = b"".join(listed).decode(errors="replace").split(",")
    return tuple(b.rpartition(".")[2].strip() for b in bases if b.strip() and "=" not in b)
