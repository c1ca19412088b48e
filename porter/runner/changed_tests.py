"""Finds the tests whose ported text, helpers or known failures a git branch has changed."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache

from porter.errors import PorterError
from porter.results.known_failures import Entry, KnownFailures
from porter.runner.source_tests import Definition, SourceTests, definitions
from porter.runner.suite import is_test_file
from porter.workspace.dependencies import with_needs
from porter.workspace.files import read, walk
from porter.workspace.git_history import History
from porter.workspace.layout import Workspace
from porter.workspace.snapshot import snapshot
from porter.workspace.stored_diffs import recall

TestFilter = Callable[[str], bool]


def changed_tests(workspace: Workspace, ref: str) -> dict[str, TestFilter | None]:
    """Each test file to run, with a filter for its tests, or None for all of them."""
    history = History(workspace.root, "--base")
    with snapshot(workspace, history, history.fork_point(ref)) as old:
        return _Comparison(old, workspace).changed_tests()


class _Comparison:
    def __init__(self, old: Workspace, new: Workspace) -> None:
        self.old, self.new = old, new
        self.text = cache(self._text)
        self.known = KnownFailures(old.root), KnownFailures(new.root)

    def changed_tests(self) -> dict[str, TestFilter | None]:
        old, new = self.old, self.new
        files = new.stored_files | old.stored_files | new.generated_files & new.upstream_files
        test_files = sorted(path for path in files if is_test_file(path) and self.text(new, path))
        if _own_patches(old) != _own_patches(new):
            return dict.fromkeys(test_files)
        # The snapshot has none of upstream's data files.
        comparable = (p for p in files if p in old.upstream_files or p.endswith((".py", ".expect")))
        changed = {
            path
            for path in {*comparable, *new.stored_files}
            if self.text(old, path) != self.text(new, path)
        }
        entries = set(self.known[0].entries) ^ set(self.known[1].entries)
        # Following the imports of every file is slow, so first see which could need a change.
        words = {_word_for(path).encode() for path in changed}
        suspects = set(changed)
        while more := {
            path
            for path in files - suspects
            if path.endswith(".py") and any(word in (self.text(new, path) or b"") for word in words)
        }:
            suspects |= more
            words = {_word_for(path).encode() for path in more}
        selected: dict[str, TestFilter | None] = {}
        for path in test_files:
            needs = with_needs(new, [path]) if path in suspects else {path}
            named = any(self._may_name(entry, path) for entry in entries)
            if needs & changed or named:
                selected[path] = self._filter(path, needs, needs & changed)
        return selected

    def _text(self, workspace: Workspace, path: str) -> bytes | None:
        """The ported text. Today's includes edits that are not saved yet."""
        if (found := workspace.read(workspace.generated, path)) is not None:
            return found
        with suppress(PorterError):  # a damaged diff counts as a change
            return recall(workspace, path).final
        return None

    def _may_name(self, entry: Entry, path: str) -> bool:
        file = entry.test.partition("::")[0]
        if file.endswith(".py") and not {"*", "?"} & set(file):
            return file == path
        # A pattern, or a key of Ascend's list: look for the start of the test's name.
        name = entry.test.rpartition("::")[2].replace("*", " ").replace("?", " ").split(" ")[0]
        return name.partition("_npu")[0].partition("_cpu")[0].encode() in (
            self.text(self.new, path) or b""
        )

    def _filter(self, path: str, needs: set[str], changed: set[str]) -> TestFilter | None:
        if any(not each.endswith(".py") for each in changed):
            return None
        if self.new.has_diffs(path) and not self.old.has_diffs(path) and self._is_new_port(path):
            return None
        start: set[Definition] = set()
        for each in changed:
            old, new = (set(definitions(self.text(w, each) or b"")) for w in (self.old, self.new))
            # An import that went with its last use says nothing more than that use does.
            used = "\n".join(found.text for found in old - new if found.kind != "import")
            start |= new - old
            start |= {d for d in old - new if not (d.kind == "import" and d.name in used)}
        sources = [self.text(self.new, each) or b"" for each in needs if each.endswith(".py")]
        uses_change = SourceTests(*sources).users_of(start, through_statements=True)

        def is_selected(test: str) -> bool:
            before, after = (set(known.matching(f"{path}::{test}")) for known in self.known)
            return before != after or uses_change(test)

        return is_selected

    def _is_new_port(self, path: str) -> bool:
        preamble = b"import npu_support"
        return preamble in (self.text(self.new, path) or b"")


def _word_for(path: str) -> str:
    """A word that a file must hold if it uses this one."""
    *_, folder, name = ["", *path.split("/")]
    if name.endswith(".py"):
        return {"__init__.py": "", "conftest.py": ""}.get(name, name.removesuffix(".py"))
    return "class " if folder == "expect" else ""


def _own_patches(workspace: Workspace) -> dict[str, bytes | None]:
    return {name: read(entry.path) for name, entry in walk(workspace.root / "runtime_patches")}
