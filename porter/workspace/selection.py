"""Which tests of a file the user has selected.

`only` in the settings names single tests. A test file that such a test imports is ported whole,
because others need its helpers, but its own tests were not selected. `patches/FILE.used-by.txt`
says so. It names the files that brought it in, and those of its tests that were selected later.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from porter.syntax.test_ids import split_first
from porter.workspace.files import remove, write_atomic
from porter.workspace.layout import USED_BY_SUFFIX, Workspace

_HEADER = "# Written by porter: this file is ported only for the following."


def selected_tests(workspace: Workspace, path: str) -> tuple[str, ...] | None:
    """`Class` or `Class::test` for each. None if the whole file is selected."""
    settings = workspace.settings
    if not settings.only:
        return None
    if only := settings.options(path).only:
        return only
    named = list(map(split_first, used_by(workspace, path)))
    users = [file for file, _ in named if file != path]
    if settings.whole_tree or not users or not all(settings.options(f).only for f in users):
        return None
    return tuple(test for file, test in named if file == path)


def used_by(workspace: Workspace, path: str) -> list[str]:
    text = os.fsdecode(workspace.read(workspace.patches, path + USED_BY_SUFFIX) or b"")
    return [line.strip() for line in text.splitlines() if line.startswith("test/")]


def set_used_by(workspace: Workspace, path: str, names: Iterable[str]) -> None:
    """With no names, the whole file is selected."""
    lines, target = sorted(set(names)), workspace.at(workspace.patches, path + USED_BY_SUFFIX)
    if lines and lines != used_by(workspace, path):
        write_atomic(target, os.fsencode("\n".join([_HEADER, *lines, ""])))
    elif not lines and os.path.exists(target):
        remove(Path(target), workspace.patches)
