"""Chooses the tests for `porter test --base`.

A change inside one test selects that test, with its callers and inheritors. A known failure selects
the tests that it matches. Any other change selects every file that can load it.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache, cached_property

from porter.results.id_index import ASCEND_FORM
from porter.results.known_failures import KnownFailures
from porter.runner.branch_changes import BranchChanges
from porter.runner.edited_tests import FileParts, with_callers
from porter.syntax.outline import outline
from porter.syntax.running_names import RunningNames
from porter.syntax.test_ids import first_part, join_id, leaf, without_device
from porter.workspace.layout import Workspace, is_test_file
from porter.workspace.loadable_files import LoadableFiles

# For each test that a file has collected, the function that it runs, as `Class::test`.
Origins = Mapping[str, str]
_MAKES_NAMES = re.compile(r"globals\(\)(\[|\.update)|setattr\(\s*sys\.modules")


class ChangedTests:
    """`needing_a_port` tells in which of some files the rules would change anything."""

    def __init__(
        self, changes: BranchChanges, needing_a_port: Callable[[Iterable[str]], set[str]]
    ) -> None:
        self.changes, self._needing_a_port = changes, needing_a_port
        old, new = changes.old, changes.new
        sources = {path for path in new.upstream_files | changes.ported if path.endswith(".py")}
        paths = sources | changes.outside | changes.changed
        self.loadable = cache(LoadableFiles(paths, changes.source, changes.loaded_by_all).of)
        self._parts = cache(lambda path: FileParts(changes.text(path) or b""))
        self._known = KnownFailures(old.root), KnownFailures(new.root)
        self._entries = set(self._known[0].entries) ^ set(self._known[1].entries)

    def files(self, wanted: Iterable[str]) -> set[str]:
        """Those of these test files that have to be imported, to see which of their tests run."""
        changes = self.changes
        ported = {path for path in wanted if path in changes.ported}
        chosen = {path for path in ported if self.has_changed(path) or self._may_be_named(path)}
        # A file in which the rules change nothing leaves no trace in git, so it may be ported too.
        edited = changes.changed & changes.with_other_diffs
        named = {first_part(entry.test) for entry in self._entries}
        unsure = {
            path
            for path in wanted
            if path not in ported and changes.new.settings.selects(path)
            if path in named or (edited and not edited.isdisjoint(self.loadable(path)))
        }
        chosen |= unsure - self._needing_a_port(unsure)
        return {path for path in chosen if changes.text(path) != b"" and self._exists(path)}

    def _exists(self, path: str) -> bool:
        new = self.changes.new
        return path in new.upstream_files or new.has_diffs(path) or path in new.generated_files

    def helpers(self, paths: Iterable[str]) -> set[str]:
        """The modules that these files can load, and that can be copied without a port."""
        loaded = {each for path in paths for each in self.loadable(path)}
        others = (loaded & self.changes.new.upstream_files) - self.changes.ported
        modules = {path for path in others if path.endswith(".py") and not is_test_file(path)}
        return modules - self._needing_a_port(modules)

    def has_changed(self, path: str) -> bool:
        """Whether anything but a known failure has changed for this file."""
        old, new = self.changes.old, self.changes.new
        is_same = self._is_same_port(path) and _only(old, path) == _only(new, path)
        return not is_same or bool(self.changed_for(path))

    def _is_same_port(self, path: str) -> bool:
        old, new = self.changes.old.settings, self.changes.new.settings
        was_all, is_all = (each.whole_tree and each.selects(path) for each in (old, new))
        is_new = is_all and not was_all and not self.changes.new.has_diffs(path)
        return not (is_new or self.changes.is_all_changed)

    def changed_for(self, path: str) -> set[str]:
        return self.changes.changed and self.changes.changed & self.loadable(path)

    def tests(self, path: str, origins: Origins) -> set[str]:
        """Those of a file's tests that are to run."""
        old_texts = {each: self.changes.old_text(each) for each in self.changed_for(path)}
        changed = self.reached_by(path, origins, old_texts) if self._is_same_port(path) else None
        if changed is None:
            return set(origins)
        if old_only := _only(self.changes.old, path):
            source = RunningNames(outline(self.changes.text(path) or b""))
            ported = {test for name in old_only for test in source.select(name, list(origins))}
            changed |= origins.keys() - ported
        return changed | {test for test in origins if self.is_named(join_id(path, test))}

    def is_named(self, test_id: str) -> bool:
        before, after = (set(known.matching(test_id)) for known in self._known)
        return before != after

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
            if old is None or self.changes.text(each) is None or not each.endswith(".py"):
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

    def _may_be_named(self, path: str) -> bool:
        """Whether a changed known failure may match a test of this file."""
        files, patterns, classes = self._named
        if path in files or any(path[: len(start)] == start[: len(path)] for start in patterns):
            return True
        if not classes:
            return False
        text = self.changes.source(path)
        # With a star, a file imports classes that it does not name.
        loaded = self.loadable(path) if "import *" in text else ()
        text += "".join(self.changes.source(each) for each in loaded if each.endswith(".py"))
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


def _only(workspace: Workspace, path: str) -> tuple[str, ...]:
    return workspace.settings.options(path).only if workspace.settings.only else ()
