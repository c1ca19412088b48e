"""The hand edits that a git branch has made, and a copy of the workspace without them."""

import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from porter.patching.edits import Edit, splice
from porter.patching.hand_edits import find_hand_edits, positions
from porter.runner.branch_changes import OUTSIDE, PYTEST_FILES, BranchChanges, current_file
from porter.syntax.outline import lines_of
from porter.syntax.test_ids import leaf
from porter.workspace import settings
from porter.workspace.files import write_atomic
from porter.workspace.layout import Workspace
from porter.workspace.stored_diffs import StoredFile


class BranchEdit(NamedTuple):
    path: str
    test: str  # empty at module level, and for a file that is not ported
    description: str


class EditedFile(NamedTuple):
    edits: list[BranchEdit]
    before: bytes | None
    # With only the edits inside tests taken back: the others may be needed to import the file.
    with_old_tests: bytes | None


def edited_file(changes: BranchChanges, path: str) -> EditedFile | None:
    """None if the branch has made no hand edit to this file."""
    if not path.startswith(OUTSIDE):
        return _ported_file(changes, path)
    if path.startswith(f"{OUTSIDE}../") or not path.endswith(".py"):
        return None
    whole = BranchEdit(path, "", path.removeprefix(OUTSIDE))
    return EditedFile([whole], changes.old_text(path), changes.text(path))


def _ported_file(changes: BranchChanges, path: str) -> EditedFile | None:
    old, new, text = (
        current_file(changes.old, path),
        current_file(changes.new, path),
        changes.text(path),
    )
    if new is None or text is None:
        return None
    edits = new.edits
    if text != new.final:
        edits = find_hand_edits(new.ruled, text, "not saved yet", edits)
    earlier = Counter(_content(old, edit) for edit in old.edits) if old else Counter()
    added = []
    for edit in edits:
        earlier[_content(new, edit)] -= 1
        added += [edit] if earlier[_content(new, edit)] < 0 else []

    def without(undone: list[Edit]) -> bytes:
        return b"".join(splice(lines_of(new.ruled), (e for e in edits if e not in undone)))

    described = [
        BranchEdit(path, edit.test, f"generated/{path}:{at + 1} ({edit.reason})")
        for edit, at in positions(edits)
        if edit in added
    ]
    with_old_tests = without([edit for edit in added if leaf(edit.test).startswith("test")])
    if old is None or old.ruled != new.ruled:  # the file is newly ported, or upstream has moved
        return EditedFile(described, without(added), with_old_tests) if added else None
    tests = {edit.test for edit in added}
    described += [
        BranchEdit(path, edit.test, f"generated/{path} (taken back: {edit.reason})")
        for edit in old.edits
        if earlier[_content(old, edit)] > 0 and edit.test not in tests
    ]
    return EditedFile(described, old.final, with_old_tests)


def _content(file: StoredFile, edit: Edit) -> tuple[object, ...]:
    return edit.test, tuple(lines_of(file.ruled)[edit.start : edit.end]), edit.lines


@contextmanager
def copy_of(changes: BranchChanges) -> Iterator[Workspace]:
    """All that tests can load. Links would not do: tests find their helpers by their real path."""
    now = changes.new
    with TemporaryDirectory(prefix="porter-before-") as folder:
        copy = Workspace(Path(folder).resolve())
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(now.generated, copy.generated, symlinks=True, ignore=ignored)
        for name in {settings.NAME, *PYTEST_FILES, *changes.outside, *changes.loaded_by_all}:
            if not name.startswith(f"{OUTSIDE}../") and (now.root / name).is_file():
                (copy.root / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(now.root / name, copy.root / name)
        yield copy


def put_in(copy: Workspace, path: str, text: bytes | None) -> None:
    target = copy.at(copy.root if path.startswith(OUTSIDE) else copy.generated, path)
    if text is None:
        Path(target).unlink(missing_ok=True)
    else:
        write_atomic(target, text)
