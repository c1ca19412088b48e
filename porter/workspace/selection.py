"""Which tests of a file the user has selected.

`only` in the settings names single tests. A test file that their file imports is ported whole, for
its helpers, but its own tests were not selected. `patches/FILE.imports.txt` lists the test files
that FILE brought in like this, and those of their tests that were selected later.
"""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from porter.syntax.test_ids import first_part, split_first
from porter.workspace.files import remove, write_atomic
from porter.workspace.layout import IMPORTS_SUFFIX, Workspace

_HEADER = "# Written by porter: these files are ported only because the selected tests import them."


def selected_tests(workspace: Workspace, path: str) -> tuple[str, ...] | None:
    """`Class` or `Class::test` for each. None if the whole file is selected."""
    settings = workspace.settings
    if not settings.only:
        return None
    if only := settings.options(path).only:
        return only
    tests = defaultdict(list)
    for user, names in workspace.imported_test_files.items():
        for file, test in map(split_first, names):
            if file == path:
                tests[user].append(test)
    if settings.whole_tree or not tests or not all(settings.options(user).only for user in tests):
        return None
    return tuple(sorted({test for each in tests.values() for test in each} - {""}))


def add_imported(workspace: Workspace, user: str, names: Iterable[str]) -> None:
    _store(workspace, user, workspace.imported_test_files.get(user, set()).union(names))


def select_whole(workspace: Workspace, paths: Collection[str]) -> None:
    for user, names in list(workspace.imported_test_files.items()):
        _store(workspace, user, {name for name in names if first_part(name) not in paths})


def _store(workspace: Workspace, user: str, names: set[str]) -> None:
    if names == workspace.imported_test_files.get(user, set()):
        return
    workspace.imported_test_files[user] = names
    target = workspace.at(workspace.patches, user + IMPORTS_SUFFIX)
    if names:
        write_atomic(target, os.fsencode("\n".join([_HEADER, *sorted(names), ""])))
    else:
        remove(Path(target), workspace.patches)
