"""Tells whether a change is inside tests alone, and which other tests call those."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import accumulate

from porter.syntax.outline import Outline, code_of, statements
from porter.syntax.test_ids import leaf

_MENTION = re.compile(rb"(?<!def )\btest\w*")
# `getattr(self, f"test_{name}")`. A lookup on a class is the work of code that copies each test.
_LOOKUP_BY_NAME = re.compile(
    rb"""(?:getattr\(\s*(?:self|type\(self\)|super\(\))\s*,|globals\(\)\[|methodcaller\()"""
    rb"""(?!\s*["']\w*["']\s*[,)\]])(?![^\n\]]*\]\s*=[^=])"""
)
_DECORATOR_WORDS = re.compile(rb"\w+")


class FileParts:
    """A file, split into its tests and all the rest. Tests are named `Class::test`."""

    def __init__(self, source: bytes) -> None:
        self.source, self.code = source, code_of(source)
        self.outline = Outline(source, self.code)
        self._offsets = [0, *accumulate(map(len, self.outline.lines))]
        self._tests = {s.name for s in self.outline.tests if b"fixture" not in self._header(s.name)}

    def _header(self, name: str) -> bytes:
        scope = self.outline.scopes[name]
        return self.code[self._offsets[scope.start] : self._offsets[scope.body]]

    @cached_property
    def tests(self) -> set[str]:
        return set(map(_plain, self._tests))

    @cached_property
    def _parts(self) -> tuple[list[bytes], dict[str, list[tuple[int, bytes]]]]:
        """The rest, and each test's statements with their place in it, such as under an `if`."""
        rest: list[bytes] = []
        tests = defaultdict(list)
        for start, end in statements(self.source):
            owner, span = (
                self.outline.owners[start],
                slice(self._offsets[start], self._offsets[end]),
            )
            if owner in self._tests:
                tests[_plain(owner)].append((len(rest), self.source[span]))
            # A comment in a function counts: TorchScript reads types from there.
            elif self.code[span].strip() or not self.outline.scopes[owner].is_class:
                rest.append(self.source[span])
        return rest, tests

    def changed_tests(self, old: "FileParts", own_functions: set[bytes]) -> set[str] | None:
        """None if anything but tests has changed.

        A decorator runs when the file is imported. One of `own_functions` may do anything then.
        """
        (old_rest, before), (rest, after) = old._parts, self._parts
        if old_rest != rest:
            return None
        changed = {name for name in {*before, *after} if before.get(name) != after.get(name)}
        for name in changed:
            lines = {text for _, text in before.get(name, ())} ^ {t for _, t in after.get(name, ())}
            decorators = b" ".join(line for line in lines if line.lstrip().startswith(b"@"))
            if not own_functions.isdisjoint(_DECORATOR_WORDS.findall(decorators)):
                return None
        return changed

    def edited_tests(self, old: "FileParts") -> set[str]:
        """The tests that are new or have other statements, whatever else has changed."""
        before, after = (
            {name: [text for _, text in found] for name, found in each._parts[1].items()}
            for each in (old, self)
        )
        return {name for name, texts in after.items() if texts != before.get(name)}

    @property
    def functions(self) -> set[bytes]:
        return {leaf(scope.name).encode() for scope in self.outline.members("")}

    def callers(self, names: set[str], defined: set[str]) -> Iterator[str | None]:
        """The tests that mention one of these names, and None for each mention outside a test."""
        line, done = 0, 0
        for found in _MENTION.finditer(self.source):
            line += self.source.count(b"\n", done, found.start())
            done, word, owner = found.start(), found[0].decode(), self.outline.owners[line]
            if self.code[done : done + 1] == b" ":  # a comment
                continue
            is_string = self.source[done - 1 : done] in (b'"', b"'")
            if word in names or (
                word not in defined
                and any(
                    word.startswith(f"{name}_")  # with a device or a dtype
                    or (is_string and name.startswith(word) and self._looks_up_names(line))
                    for name in names
                )
            ):
                yield _plain(owner) if owner in self._tests else None

    def _looks_up_names(self, line: int) -> bool:
        """Whether the function at this line, or else the line itself, finds one by its name."""
        scope = self.outline.scopes[self.outline.owners[line]]
        lines = [self.outline.lines[line]] if scope.is_class else self.outline.text(scope.name)
        return bool(_LOOKUP_BY_NAME.search(b"".join(lines)))


def _plain(name: str) -> str:
    """A second definition has the same name as the first when it runs."""
    return re.sub(r"#\d+", "", name)


def with_callers(changed: set[str], files: Iterable[FileParts]) -> set[str] | None:
    """These tests, and those that call them. None if code outside tests calls one."""
    files = list(files)
    defined = {leaf(test) for file in files for test in file.tests}
    reached, latest = set(changed), changed
    while latest:
        names = set(map(leaf, latest))
        callers = {caller for file in files for caller in file.callers(names, defined)}
        if None in callers:
            return None
        latest = set(filter(None, callers)) - reached
        reached |= latest
    return reached
