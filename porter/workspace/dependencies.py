"""What a test file needs beside it to run: sibling modules, `.expect` files and data.

The text is searched, not parsed, so that imports in code for a subprocess count too. Taking a
file too many costs little; missing one breaks a test.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from posixpath import basename, dirname, normpath

from porter.analysis.imports import imported_modules
from porter.errors import PorterError
from porter.workspace.expect_files import SUFFIX, ExpectFiles
from porter.workspace.layout import MANUAL_SUFFIX, Workspace

_STRING = re.compile(r"""["'}]([\w./ -]{2,200})(?=["'{])""")


def with_dependencies(workspace: Workspace, paths: Iterable[str]) -> set[str]:
    known = workspace.portable_files | workspace.stored_files
    found = set(paths)
    if found >= workspace.portable_files:
        return found
    tree = _Tree(known, ExpectFiles(workspace))
    waiting = list(found)
    while waiting:
        path = waiting.pop()
        if path.endswith(".py"):
            needed = known.intersection(tree.needs(path, _text(workspace, path))) - found
            found |= needed
            waiting += needed
    return found


def needed_twins(workspace: Workspace, paths: Iterable[str]) -> set[str]:
    """The `.expect` files that the port adds for the selected tests of these files."""
    expect_files, found = ExpectFiles(workspace), set()
    for path in paths:
        beside = [twin for twin in workspace.twins if dirname(twin) == f"{dirname(path)}/expect"]
        if beside:
            found.update(expect_files.read_by(path, _text(workspace, path), beside, by_name=True))
    return found


def _text(workspace: Workspace, path: str) -> str:
    try:
        manual = workspace.read(workspace.patches, path + MANUAL_SUFFIX)
        return os.fsdecode((workspace.read(workspace.upstream, path) or b"") + (manual or b""))
    except PorterError:
        return ""  # reported when the file is written


class _Tree:
    def __init__(self, known: set[str], expect_files: ExpectFiles) -> None:
        self.known, self.expect_files = known, expect_files
        self.below: dict[str, list[str]] = defaultdict(list)
        for path in known:
            for folder in folders_above(path):
                self.below[folder].append(path)

    def needs(self, path: str, text: str) -> Iterator[str]:
        folders = list(folders_above(path))
        yield from (
            f"{folder}/{name}" for folder in folders for name in ("__init__.py", "conftest.py")
        )
        strings = set(_STRING.findall(text))
        modules = set(imported_modules(text))
        if "import_module(" in text or "__import__(" in text:
            modules |= {string for string in strings if "_" in string or "." in string}
        for module in modules:
            yield from _module_files(module, folders)
        data = {p for folder in folders for p in self._data(folder, strings, "__file__" in text)}
        # A string that names their folder does not make the `.expect` files of other tests needed.
        named = set(map(basename, strings))
        unnamed = {p for p in data if p.endswith(SUFFIX) and basename(p) not in named}
        yield from data - unnamed
        yield from self.expect_files.read_by(path, text, unnamed, by_name=False)
        beside = self.below.get(f"{dirname(path)}/expect", ())
        yield from self.expect_files.read_by(path, text, beside, by_name=True)

    def _data(self, folder: str, strings: set[str], knows_its_place: bool) -> Iterator[str]:
        """What strings name from `folder` down, also in pieces, as for `os.path.join`."""
        for string in strings:
            path = normpath(f"{folder}/{string}")
            if path in self.known and "." in string:
                yield path
                if dirname(path) != folder and not path.endswith(".py"):
                    yield from self._data_below(dirname(path))  # such as the headers it includes
            elif path.startswith(f"{folder}/") and path in self.below and knows_its_place:
                if not self._holds_tests(path) and any(
                    "." in basename(p) for p in self.below[path]
                ):
                    yield from self.below[path]
                else:
                    yield from self._data(path, strings, knows_its_place)

    def _holds_tests(self, folder: str) -> bool:
        return any(re.fullmatch(r"test_.*\.py", basename(path)) for path in self.below[folder])

    def _data_below(self, folder: str) -> Iterator[str]:
        return (p for p in self.below[folder] if dirname(p) == folder and not p.endswith(".py"))


def folders_above(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


def _module_files(module: str, folders: list[str]) -> Iterator[str]:
    """Tests put their own folder or one above it on `sys.path`."""
    name = module.lstrip(".")
    level = len(module) - len(name)
    for start in folders[level - 1 : level] if level else [*folders, ""]:
        for part in name.split("."):
            start = f"{start}/{part}".lstrip("/")
            yield f"{start}.py"
            yield f"{start}/__init__.py"
