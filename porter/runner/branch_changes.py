"""The files that a git branch has changed, as they were and as they are."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from posixpath import basename, dirname

from porter.errors import PorterError
from porter.results import known_failures
from porter.workspace import settings
from porter.workspace.expect_names import twin_path
from porter.workspace.files import read, walk
from porter.workspace.git_history import History
from porter.workspace.layout import RULE_SUFFIX, Workspace, file_of
from porter.workspace.ledger import Ledger
from porter.workspace.snapshot import Snapshot, empty_snapshot
from porter.workspace.stored_diffs import StoredFile, read_stored
from porter.workspace.tracked_files import tracked, untracked

# A ported file is named from `test/` down. Any other file is named from the workspace, after this.
OUTSIDE = "./"
PYTEST_FILES = (
    *("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"),
    *("pyproject.toml", "tox.ini", "setup.cfg"),
)
# These are compared in other ways.
_NOT_LOADED = (
    *(settings.NAME, known_failures.NAME, "patches/", "upstream_tests/", "generated/"),
    *(".porter/", "torch_npu/"),
)


@contextmanager
def branch_changes(workspace: Workspace, ref: str) -> Iterator["BranchChanges"]:
    history = History(workspace.root, "--base")
    with empty_snapshot(workspace, history, history.fork_point(ref)) as old:
        yield BranchChanges(old, workspace, history)


class BranchChanges:
    def __init__(self, old: Snapshot, new: Workspace, history: History) -> None:
        self.old, self.new, self._history = old, new, history
        self._ledger = Ledger(new)
        self.ported = tracked(new, self._ledger)
        self.ported |= {p for p in untracked(new, self.ported) if p.endswith((".py", ".expect"))}
        self._texts = cache(self._text)
        differing = history.changed_since(old.commit)
        self.with_other_diffs = {
            file_of(name.removeprefix("patches/"))
            for name in differing
            if name.startswith("patches/") and name.endswith(RULE_SUFFIX)
        }
        self._suspects = self._fill_snapshot(differing)
        # The files that can be loaded and are not the same, also if they are new or gone.
        self.changed = {path for path in self._suspects if self.old_text(path) != self.text(path)}
        self.changed |= {OUTSIDE + name for name in differing if not name.startswith(_NOT_LOADED)}
        sources = history.listed("*.py")
        self.outside = {OUTSIDE + name for name in sources if not name.startswith(_NOT_LOADED)}
        self.loaded_by_all = {
            *(f"{OUTSIDE}runtime_patches/{n}" for n, _ in walk(new.root / "runtime_patches")),
            *filter(_is_loaded_by_all, self.changed | self.outside),
        }

    def _fill_snapshot(self, differing: set[str]) -> set[str]:
        """Write the old files that may differ, and name them."""
        old, new = self.old, self.new
        paths = self.with_other_diffs | set(filter(self._is_unsaved, self.ported))
        if old.settings.upstream.pin != new.settings.upstream.pin:
            old.fill(with_data=True)
            return paths | old.portable_files | new.portable_files
        for name in differing:
            if (path := name.removeprefix(f"{new.upstream.name}/")) != name:
                paths |= {path, twin_path(path)}
        old.fill(paths)
        return paths

    @property
    def is_all_changed(self) -> bool:
        """Whether every test may differ, or porter cannot tell which do."""
        old, new = self.old.settings, self.new.settings
        is_other_runtime = any(
            getattr(old, key) != getattr(new, key) for key in ("porter", "torch_npu", "checkout")
        )
        has_moved = old.upstream.pin != new.upstream.pin
        return is_other_runtime or (has_moved and not self.old.has_own_upstream)

    def _is_unsaved(self, path: str) -> bool:
        found = (
            self.new.read(self.new.generated, path) if path in self.new.generated_files else None
        )
        return self._ledger.unsaved(path, found, "")

    def text(self, path: str) -> bytes | None:
        return self._texts(path)

    def _text(self, path: str) -> bytes | None:
        """The file as it will run, with edits that are not saved yet."""
        if path.startswith(OUTSIDE):
            return read(self.new.root / path)
        if self._is_unsaved(path):
            return self.new.read(self.new.generated, path)
        stored = current_file(self.new, path)
        return stored.final if stored else None

    def old_text(self, path: str) -> bytes | None:
        if path.startswith(OUTSIDE):
            return self._history.text(self.old.commit, path)
        stored = current_file(self.old if path in self._suspects else self.new, path)
        return stored.final if stored else None


def current_file(workspace: Workspace, path: str) -> StoredFile | None:
    """None if its diffs are stale or damaged. It then counts as changed."""
    with suppress(PorterError):
        if (stored := read_stored(workspace, path)).current:
            return stored
    return None


def is_pytests_file(name: str) -> bool:
    """Whether pytest reads it for every test. It is named from the suite's folder."""
    return set(dirname(name).split("/")) <= {"", ".."} and basename(name) in PYTEST_FILES


def _is_loaded_by_all(path: str) -> bool:
    name = path.removeprefix(OUTSIDE)
    is_patch = name.startswith("runtime_patches/")
    return path.startswith(OUTSIDE) and (is_patch or is_pytests_file(name))
