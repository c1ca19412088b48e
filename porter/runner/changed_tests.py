"""Finds the tests whose ported text, helpers or known failures a git branch has changed."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import accumulate

from porter.errors import PorterError
from porter.patching.edits import blob_id
from porter.results.id_index import ASCEND_FORM
from porter.results.known_failures import Entry, KnownFailures
from porter.runner.source_tests import Definition, SourceTests, definitions
from porter.workspace.dependencies import with_dependencies
from porter.workspace.files import read, walk
from porter.workspace.git_history import History
from porter.workspace.layout import Workspace, is_test_file
from porter.workspace.ledger import Ledger
from porter.workspace.snapshot import snapshot
from porter.workspace.stored_diffs import read_stored

TestFilter = Callable[[str], bool]


def changed_tests(workspace: Workspace, ref: str) -> dict[str, TestFilter | None]:
    """Each test file to run, with a filter for its tests, or None for all of them."""
    history = History(workspace.root, "--base")
    with snapshot(workspace, history, history.fork_point(ref)) as old:
        return _Comparison(old, workspace).changed_tests()


class _Comparison:
    def __init__(self, old: Workspace, new: Workspace) -> None:
        self.old, self.new = old, new
        self.ledger = Ledger(new)
        self.text = cache(self._text)
        self.known = KnownFailures(old.root), KnownFailures(new.root)

    def changed_tests(self) -> dict[str, TestFilter | None]:
        old, new = self.old, self.new
        files = new.stored_files | old.stored_files | new.generated_files & new.upstream_files
        files |= {path for path in filter(is_test_file, new.upstream_files) if _only(new, path)}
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
        suspects = self._suspects(files, changed)
        is_named = self._named_by(set(self.known[0].entries) ^ set(self.known[1].entries))
        selected: dict[str, TestFilter | None] = {}
        for path in test_files:
            needs = with_dependencies(new, [path]) if path in suspects else {path}
            if needs & changed or is_named(path) or _only(old, path) != _only(new, path):
                selected[path] = self._filter(path, needs, needs & changed)
        return selected

    def _text(self, workspace: Workspace, path: str) -> bytes:
        """The ported text. Today's includes edits that are not saved yet."""
        stored = None
        with suppress(PorterError):  # a damaged diff counts as a change
            stored = read_stored(workspace, path).final
        found = workspace.read(workspace.generated, path)
        if stored is None or self.ledger.unsaved(path, found, blob_id(stored)):
            return found or b""
        return stored

    def _suspects(self, files: set[str], changed: set[str]) -> set[str]:
        """The files that could use a changed one. Following the imports of all would be slow."""
        suspects, latest = set(changed), changed
        while latest:
            words = {_word_for(path).encode() for path in latest}
            others = (path for path in files - suspects if path.endswith(".py"))
            latest = {p for p in others if any(word in self.text(self.new, p) for word in words)}
            suspects |= latest
        return suspects

    def _named_by(self, entries: set[Entry]) -> Callable[[str], bool]:
        """Tells whether a file may hold a test that one of these known failures names."""
        files: set[str] = set()
        names: set[str] = set()  # with their shorter forms: the source has no device or dtype
        starts: set[str] = set()
        for entry in entries:
            file, _, test = entry.test.partition("::")
            if key := ASCEND_FORM.fullmatch(entry.test):
                names.update(accumulate(key[1].split("_"), "{}_{}".format))
            elif {"*", "?"} & set(file):
                name = re.split(r"[*?\[]", test.partition("::")[2])[0]
                names.update(accumulate(name.split("_"), "{}_{}".format))
                starts.add(name)
            else:
                files.add(file)

        def is_named(path: str) -> bool:
            text = self.text(self.new, path) if names else b""
            defined = map(bytes.decode, re.findall(rb"def (test\w*)", text))
            return path in files or any(n in names or n.startswith((*starts,)) for n in defined)

        return is_named

    def _filter(self, path: str, needs: set[str], changed: set[str]) -> TestFilter | None:
        if any(not each.endswith(".py") for each in changed):
            return None
        old_only, new_only = _only(self.old, path), _only(self.new, path)
        if new_only and not old_only:
            return None
        old_texts = {each: self.text(self.old, each) for each in changed}
        texts = {each: self.text(self.new, each) for each in needs if each.endswith(".py")}

        @cache  # not before the file runs: a branch may change a thousand
        def source() -> tuple[SourceTests, TestFilter]:
            start = [d for each in changed for d in _differences(old_texts[each], texts[each])]
            tests = SourceTests(*texts.values())
            return tests, tests.users_of(start, through_statements=True)

        def is_selected(test: str) -> bool:
            tests, uses_change = source()
            before, after = (set(known.matching(f"{path}::{test}")) for known in self.known)
            was_ported = not old_only or any(tests.select(name, [test]) for name in old_only)
            return before != after or not was_ported or uses_change(test)

        return is_selected


def _only(workspace: Workspace, path: str) -> tuple[str, ...]:
    return workspace.settings.options(path).only if workspace.settings.only else ()


def _differences(old_text: bytes, new_text: bytes) -> set[Definition]:
    old, new = set(definitions(old_text)), set(definitions(new_text))
    # An import that went with its last use says nothing more than that use does.
    used = "\n".join(each.text for each in old - new if each.kind != "import")
    return (new - old) | {d for d in old - new if not (d.kind == "import" and d.name in used)}


def _word_for(path: str) -> str:
    """A word that a file must hold if it uses this one."""
    *_, folder, name = ["", *path.split("/")]
    if name.endswith(".py"):
        return {"__init__.py": "", "conftest.py": ""}.get(name, name.removesuffix(".py"))
    return "class " if folder == "expect" else ""


def _own_patches(workspace: Workspace) -> dict[str, bytes | None]:
    return {name: read(entry.path) for name, entry in walk(workspace.root / "runtime_patches")}
