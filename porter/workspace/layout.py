"""Finds a workspace, and lists the files in its three folders.

A `path` is always rooted at a PyTorch checkout, as in `test/nn/test_dropout.py`.
"""

import fcntl
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from porter.errors import PorterError
from porter.workspace import settings
from porter.workspace.expect_names import twin_path
from porter.workspace.files import read, walk
from porter.workspace.unmerged import unmerged_files

RULE_SUFFIX = ".diff"
MANUAL_SUFFIX = ".manual.diff"
CONFLICTS_SUFFIX = ".conflicts.json"
IMPORTS_SUFFIX = ".imports.txt"
# It does not load under pytest 9 and imports torch too early; porter's plugin takes its place.
CONFTEST = "test/conftest.py"


def file_of(diff_name: str) -> str:
    """The path that a stored diff is for."""
    manual = diff_name.endswith(MANUAL_SUFFIX)
    return diff_name.removesuffix(MANUAL_SUFFIX if manual else RULE_SUFFIX)


def is_test_file(path: str) -> bool:
    name = path.rpartition("/")[2]
    return name.endswith("_test.py") or (name.startswith("test_") and name.endswith(".py"))


def find_root(start: Path) -> Path | None:
    return next((f for f in (start, *start.parents) if (f / settings.NAME).is_file()), None)


def ignored_private_folder(root: Path) -> Path:
    """`.porter/` in a repository whose .gitignore does not know of it."""
    if not (folder := root / ".porter").exists():
        folder.mkdir(exist_ok=True)
        (folder / ".gitignore").write_text("*\n")
    return folder


class Workspace:
    """One command's view of a workspace. Listings are made once."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.upstream = root / "upstream_tests"
        self.patches = root / "patches"
        self.generated = root / "generated"
        self.private = root / ".porter"
        self._safe_folders = {str(root)}

    @classmethod
    def find(cls) -> "Workspace":
        root = find_root(Path.cwd())
        if root is None:
            raise PorterError(
                f"there is no {settings.NAME} here or in a folder above. Run `porter init`."
            )
        return cls(root)

    @cached_property
    def settings(self) -> settings.Settings:
        return settings.load(self.root / settings.NAME)

    def configure(self, changes: dict[str, Any]) -> None:
        settings.update(self.root / settings.NAME, changes)
        self.__dict__.pop("settings", None)

    @contextmanager
    def lock(self, *, shared: bool = False) -> Iterator[None]:
        """Wait for other porter commands. A `shared` lock is for one that only reads."""
        path = Path(self.at(self.private, "lock"))
        if shared and not path.exists():
            yield
            return
        path.parent.mkdir(exist_ok=True)
        with path.open("rb" if shared else "ab") as file:
            kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
            try:
                fcntl.lockf(file, kind | fcntl.LOCK_NB)
            except OSError:
                print("porter: waiting for another porter command", file=sys.stderr)
                fcntl.lockf(file, kind)
                self.__dict__.pop("settings", None)
            yield

    def at(self, folder: Path, path: str) -> str:
        """Where `path` is in one of the folders. Refused if that is outside the workspace."""
        full = f"{folder}/{path}"
        if path.startswith("/") or ".." in path.split("/"):
            raise PorterError(f"{path} leaves the workspace. Use a path under test/.")
        parent = full.rpartition("/")[0]
        if parent not in self._safe_folders or os.path.islink(full):
            if not Path(os.path.realpath(full)).is_relative_to(os.path.realpath(self.root)):
                shown = os.path.relpath(full, self.root)
                raise PorterError(f"{shown} leaves the workspace through a link. Remove the link.")
            if not os.path.islink(full):
                self._safe_folders.add(parent)
        return full

    def read(self, folder: Path, path: str) -> bytes | None:
        """The content of a file, or None if there is no such file."""
        try:
            return read(self.at(folder, path))
        except OSError as error:
            raise PorterError(f"{folder.name}/{path} cannot be read: {error.strerror}.") from None

    @cached_property
    def upstream_files(self) -> set[str]:
        return {path for path, _ in walk(self.upstream / "test", "test/")} - {CONFTEST}

    @cached_property
    def twins(self) -> dict[str, str]:
        """The `.expect` files that a port adds for its NPU classes, each with its original."""
        pairs = (
            (twin_path(path), path) for path in self.upstream_files if path.endswith(".expect")
        )
        return {twin: path for twin, path in pairs if twin not in self.upstream_files}

    @cached_property
    def portable_files(self) -> set[str]:
        """Every file that upstream and the rules give."""
        return self.upstream_files | self.twins.keys()

    @cached_property
    def _patches_listing(self) -> list[str]:
        return [path for path, _ in walk(self.patches)]

    @cached_property
    def files_with_conflict_record(self) -> set[str]:
        """Every file that has conflicts on record, open or closed."""
        names = (name for name in self._patches_listing if name.endswith(CONFLICTS_SUFFIX))
        return {name.removesuffix(CONFLICTS_SUFFIX) for name in names}

    @cached_property
    def imported_test_files(self) -> dict[str, set[str]]:
        """For a file with single tests, the test files that are ported only for its sake."""
        found = {}
        for name in self._patches_listing:
            if name.endswith(IMPORTS_SUFFIX):
                lines = map(
                    str.strip, os.fsdecode(self.read(self.patches, name) or b"").split("\n")
                )
                found[name.removesuffix(IMPORTS_SUFFIX)] = {
                    x for x in lines if x.startswith("test/")
                }
        return found

    @cached_property
    def diff_files(self) -> set[str]:
        """The names of the stored diffs, from `patches/` down."""
        return {name for name in self._patches_listing if name.endswith(RULE_SUFFIX)}

    @cached_property
    def unmerged(self) -> dict[str, dict[int, str]]:
        return unmerged_files(self.root)

    @property
    def stored_files(self) -> set[str]:
        """Every file with a stored diff of either kind."""
        return set(map(file_of, self.diff_files))

    def has_diffs(self, path: str) -> bool:
        return path + RULE_SUFFIX in self.diff_files or self.has_hand_edits(path)

    def has_hand_edits(self, path: str) -> bool:
        return path + MANUAL_SUFFIX in self.diff_files

    @cached_property
    def generated_files(self) -> set[str]:
        return {path for path, _ in walk(self.generated)}
