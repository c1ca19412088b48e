"""What a branch has changed in tests that run where they are, such as torch_npu's own."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from porter.results import known_failures
from porter.runner.branch_changes import is_pytests_file
from porter.runner.reached_tests import ReachedTests
from porter.workspace.checkout import PACKAGE
from porter.workspace.files import read
from porter.workspace.git_history import History
from porter.workspace.layout import is_test_file

# Any test can reach torch_npu's own code, so a change there would always select all of them.
_NOT_FOLLOWED = (f"{PACKAGE}/", ".porter/", known_failures.NAME)


def changed_own_tests(root: Path, ref: str) -> ReachedTests:
    changes = _Changes(root, ref)
    with TemporaryDirectory(prefix="porter-") as old_root:
        Path(old_root, known_failures.NAME).write_bytes(
            changes.old_text(known_failures.NAME) or b""
        )
        return _OwnTests(changes, changes.sources, Path(old_root), root)


class _OwnTests(ReachedTests):
    def _may_be_computed(self, path: str) -> bool:
        # Nearly every name here begins or ends with "npu", so one would fit all test files.
        # And most fixes touch a list of tests or of names, which only a few files read.
        return path.endswith(".py") and not is_test_file(path)


class _Changes:
    def __init__(self, root: Path, ref: str) -> None:
        self._history = history = History(root, "--base")
        self._commit = history.fork_point(ref)
        self._read = cache(lambda path: read(root / path))
        self.changed = _followed(history.changed_since(self._commit))
        self.sources = _followed(history.listed("*.py"))
        self.loaded_by_all = set(filter(is_pytests_file, self.changed | self.sources))

    def text(self, path: str) -> bytes | None:
        return self._read(path)

    def old_text(self, path: str) -> bytes | None:
        return self._history.text(self._commit, path)


def _followed(paths: set[str]) -> set[str]:
    return {path for path in paths if not path.startswith(_NOT_FOLLOWED)}
