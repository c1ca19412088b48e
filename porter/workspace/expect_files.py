"""Which `.expect` files the selected tests of a file read.

torch's `assertExpected` reads `expect/CLASS.TEST[-SUBNAME].expect` beside the file that defines
the class. CLASS and TEST are the names under which the test runs.
"""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from posixpath import basename, dirname

from porter.errors import PorterError
from porter.syntax.outline import outline
from porter.syntax.running_names import RunningNames
from porter.syntax.test_ids import join_id, without_device
from porter.workspace.layout import Workspace
from porter.workspace.selection import selected_tests

SUFFIX = ".expect"
_CLASS = re.compile(r"^[+ \t]*class[ \t]+(\w+)", re.MULTILINE)
_TOP_LEVEL_CLASS = re.compile(rb"\nclass (\w+)")


class ExpectFiles:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._classes: dict[str, set[str]] = {}

    def read_by(self, path: str, text: str, files: Iterable[str], *, by_name: bool) -> list[str]:
        """Those of `files` that the file may read.

        `by_name` is for those that only `assertExpected` finds. Otherwise the file has its own
        way to them, and may read any that is not named after another test.
        """
        own, read, owners = set(_CLASS.findall(text)), [], {}
        for file in files:
            name = basename(file).partition(".")[0]
            # The harness puts a device or a parameter after the name of a class.
            owner = max(filter(name.startswith, own), key=len, default="")
            if not owner and by_name:
                continue
            if owner != without_device(name) and self._is_elsewhere(file, name):
                continue
            if owner:
                owners[file] = owner
            else:
                read.append(file)
        return read + self._of_selected(path, owners) if owners else read

    def _of_selected(self, path: str, owners: dict[str, str]) -> list[str]:
        if (selected := selected_tests(self.workspace, path)) is None:
            return list(owners)
        names = RunningNames(outline(self.workspace.read(self.workspace.upstream, path) or b""))
        tests = {}
        for file, owner in owners.items():
            running_class, _, test = basename(file).removesuffix(SUFFIX).partition(".")
            known = running_class if names.source_class(running_class) else owner
            tests[file] = join_id(known, test.partition("-")[0])
        kept = {test for name in selected for test in names.select(name, [*tests.values()])}
        return [file for file, test in tests.items() if test in kept]

    def _is_elsewhere(self, file: str, name: str) -> bool:
        """Whether a file beside the `expect` folder defines the class of that name."""
        workspace, folder = self.workspace, dirname(dirname(file))
        if folder not in self._classes:
            classes = self._classes.setdefault(folder, set())
            for path in workspace.upstream_files:
                if path.endswith(".py") and dirname(path) == folder:
                    with suppress(PorterError):
                        text = workspace.read(workspace.upstream, path) or b""
                        classes.update(map(os.fsdecode, _TOP_LEVEL_CLASS.findall(text)))
        return without_device(name) in self._classes[folder]
