"""Tells which tests a branch's changes can reach, for `porter test --base`.

A change inside one test selects that test, with its callers and inheritors. A known failure selects
the tests that it matches. Any other change selects every file that can load it.
"""

import os
import re
from collections.abc import Iterable, Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Protocol

from porter.results.id_index import ASCEND_FORM
from porter.results.known_failures import KnownFailures
from porter.runner.edited_tests import FileParts, with_callers
from porter.syntax.test_ids import first_part, join_id, leaf, without_device
from porter.workspace.loadable_files import LoadableFiles

# For each test that a file has collected, the function that it runs, as `Class::test`.
Origins = Mapping[str, str]
_MAKES_NAMES = re.compile(r"globals\(\)(\[|\.update)|setattr\(\s*sys\.modules")


class Changes(Protocol):
    changed: set[str]  # also the files that are new or gone
    loaded_by_all: set[str]

    def text(self, path: str) -> bytes | None: ...

    def old_text(self, path: str) -> bytes | None: ...


class ReachedTests:
    """`sources` are the Python files that tests can load. The roots hold the known failures."""

    def __init__(self, changes: Changes, sources: set[str], old_root: Path, root: Path) -> None:
        self._changed, self._text, self._old_text = changes.changed, changes.text, changes.old_text
        paths = sources | changes.changed
        files = LoadableFiles(paths, self._source, changes.loaded_by_all, self._may_be_computed)
        self.loadable = cache(files.of)
        self._parts = cache(lambda path: FileParts(changes.text(path) or b""))
        self._known = KnownFailures(old_root), KnownFailures(root)
        self._entries = set(self._known[0].entries) ^ set(self._known[1].entries)

    def _may_be_computed(self, path: str) -> bool:
        """Whether a name that is put together at run time may load this file."""
        return True

    def _source(self, path: str) -> str:
        return os.fsdecode(self._text(path) or b"")

    def files(self, wanted: Iterable[str]) -> set[str]:
        """Those of these test files that have to be imported, to see which of their tests run."""
        return {path for path in wanted if self.has_changed(path) or self._may_be_named(path)}

    def has_changed(self, path: str) -> bool:
        """Whether anything but a known failure has changed for this file."""
        return bool(self.changed_for(path))

    def tests(self, path: str, origins: Origins) -> set[str]:
        """Those of a file's tests that are to run."""
        old_texts = {each: self._old_text(each) for each in self.changed_for(path)}
        if (changed := self.reached_by(path, origins, old_texts)) is None:
            return set(origins)
        return changed | {test for test in origins if self.is_named(join_id(path, test))}

    def edited(self, path: str, origins: Origins) -> set[str]:
        """Those of a file's tests whose own function is new or changed."""
        names = self._parts(path).edited_tests(FileParts(self._old_text(path) or b""))
        return {test for name in names for test in _running(name, origins, self._parts(path).tests)}

    def changed_for(self, path: str) -> set[str]:
        return self._changed and self._changed & self.loadable(path)

    def reached_by(
        self, path: str, origins: Origins, old_texts: Mapping[str, bytes | None]
    ) -> set[str] | None:
        """The tests of a file that these changes reach. None if they are not all inside tests."""
        if not old_texts:
            return set()
        files = [self._parts(each) for each in self.loadable(path) if each.endswith(".py")]
        own_functions = {name for file in files for name in file.functions}
        changed: set[str] = set()
        for each, old in old_texts.items():
            if old is None or self._text(each) is None or not each.endswith(".py"):
                return None
            if (found := self._parts(each).changed_tests(FileParts(old), own_functions)) is None:
                return None
            changed |= found
        if (reached := with_callers(changed, files)) is None:
            return None
        defined = {test for file in files for test in file.tests}
        running = {name: _running(name, origins, defined) for name in reached}
        # Such a function is no test after all, and any test may run it.
        if not all(running[name] for name in reached & self._parts(path).tests):
            return None
        return set().union(*running.values())

    def is_named(self, test_id: str) -> bool:
        before, after = (set(known.matching(test_id)) for known in self._known)
        return before != after

    def _may_be_named(self, path: str) -> bool:
        """Whether a changed known failure may match a test of this file."""
        files, patterns, classes = self._named
        if path in files or any(path[: len(start)] == start[: len(path)] for start in patterns):
            return True
        if not classes:
            return False
        text = self._source(path)
        # With a star, a file imports classes that it does not name.
        loaded = self.loadable(path) if "import *" in text else ()
        text += "".join(self._source(each) for each in loaded if each.endswith(".py"))
        words = set(re.findall(r"\w+", text))
        return any(word.startswith(classes) for word in words) or bool(_MAKES_NAMES.search(text))

    @cached_property
    def _named(self) -> tuple[set[str], set[str], tuple[str, ...]]:
        """What the changed known failures name: files, how files begin, and how classes begin."""
        files, patterns, classes = set(), set(), set()
        for entry in self._entries:
            file = first_part(entry.test)
            if key := ASCEND_FORM.fullmatch(entry.test):
                classes.add(without_device(key[2].rpartition(".")[2]).partition("_")[0])
            elif not entry.literal and (wildcard := re.search(r"[*?]", file)):
                patterns.add(file[: wildcard.start()])
            else:
                files.add(file)
        return files, patterns, tuple(classes)


def _running(definition: str, origins: Origins, defined: set[str]) -> set[str]:
    """The collected tests that run this function, or that did before it was deleted.

    A decorator or a copy can hide the function. The test's name then tells, and may fit too many.
    """
    words = f"_{leaf(definition).removeprefix('test').strip('_')}_"
    return {
        test
        for test, origin in origins.items()
        if origin == definition
        or (
            not (origin in defined and definition in defined)
            and words in re.sub(r"^test|\W|$", "_", leaf(test))
        )
    }
