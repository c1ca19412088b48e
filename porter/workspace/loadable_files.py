"""Which files a test file can load: by an import from any folder, by a name, or as data.

`dependencies.py` lists the files that a test is likely to need. This lists all that it might, for
`porter test --base`. Any folder can be on `sys.path`, so an import fits every file that ends so.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import cache
from posixpath import basename, dirname
from typing import NamedTuple

from porter.analysis.imports import imported_modules
from porter.workspace.dependencies import folders_above
from porter.workspace.layout import is_test_file

_STRING = re.compile(r"""["'}]([\w./-]{2,200})(?=["'{%])""")
_PIECE = re.compile(r"""["']([\w./]{3,})(?:[{%]|["']\s*\+)|(?:\}|\+\s*["'])([\w./]{3,})["']""")
_IMPORTERS = r"(?:import_module|__import__|run_module|run_path|from_file_location|FileLoader)\("
_IMPORT_BY_NAME = re.compile(rf"""{_IMPORTERS}|["']-m["']""")
_COMPUTED_IMPORT = re.compile(rf"""(?:{_IMPORTERS}|exec\()(?!\s*["'][\w.]*["']\s*[,)])\s*(.*)""")
_LISTS_FILES = re.compile(r"iter_modules|walk_packages|glob\(|listdir\(|iterdir\(|\.discover\(")


class _Links(NamedTuple):
    loaded: set[str]
    named: set[str]  # the modules whose names it has in a string
    imports_by_name: bool


class LoadableFiles:
    """`always` are the files that pytest or the runtime layer load for every test.

    `computed` tells whether a name that is put together at run time may load a file.
    """

    def __init__(
        self,
        paths: Collection[str],
        text_of: Callable[[str], str],
        always: Collection[str],
        computed: Callable[[str], bool],
    ) -> None:
        self._text_of, self._always = text_of, always
        self._sources = {path for path in paths if path.endswith(".py")}
        self._computed_paths = set(filter(computed, paths))
        self._data = [path for path in paths if path not in self._sources]
        self._modules: dict[str, list[str]] = defaultdict(list)  # by each end of the dotted name
        for path in self._sources:
            parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
            for start in range(len(parts)):
                self._modules[".".join(parts[start:])].append(path)
        self._links = cache(self._read_links)

    def of(self, path: str) -> set[str]:
        found = self._follow({path, *self._always}, by_name=False)
        # Such a function may get its argument from any of these files.
        if any(self._links(each).imports_by_name for each in found & self._sources):
            found = self._follow(found, by_name=True)
        return found

    def _follow(self, start: set[str], *, by_name: bool) -> set[str]:
        found, waiting = set(start), list(start)
        while waiting:
            if (each := waiting.pop()) in self._sources:
                links = self._links(each)
                new = (links.loaded | links.named if by_name else links.loaded) - found
                found |= new
                waiting += new
        return found

    def _read_links(self, path: str) -> _Links:
        text = self._text_of(path)
        strings = set(_STRING.findall(text))
        names = (string.replace("/", ".").strip(".") for string in strings)
        named = {other for name in names for other in self._imported(name)}
        loaded = set(self._loaded(path, text, strings))
        return _Links(loaded, named, bool(_IMPORT_BY_NAME.search(text)))

    def _loaded(self, path: str, text: str, strings: set[str]) -> Iterator[str]:
        folders = list(folders_above(path))
        for name in "__init__.py", "conftest.py":
            yield from self._sources.intersection(f"{folder}/{name}" for folder in folders)
        for module in imported_modules(text):
            level = len(module) - len(module.lstrip("."))
            package = "".join(folders[level - 1 : level]).replace("/", ".") if level else ""
            yield from self._imported(f"{package}.{module.lstrip('.')}".lstrip("."))
        for string in strings:
            if string.endswith(".py"):
                yield from self._modules.get(basename(string).removesuffix(".py"), ())
            elif "." in string:  # as for `mock.patch`
                yield from self._imported(string)
        if calls := _COMPUTED_IMPORT.findall(text):
            yield from self._computed(path, text, strings, " ".join(calls))
        if self._data:
            words = {word for string in strings for word in re.split(r"[/.]", string)}
            yield from (data for data in self._data if _can_read(path, text, words, data))
            if "__file__" in text:
                anywhere = (
                    d for d in self._data if d.startswith("test/") and not d.endswith(".expect")
                )
                yield from self._computed_paths.intersection(anywhere)

    def _imported(self, module: str) -> Iterator[str]:
        while module:
            yield from self._modules.get(module, ())
            module = module.rpartition(".")[0]

    def _computed(self, path: str, text: str, strings: set[str], calls: str) -> Iterator[str]:
        """The modules whose names the file can put together, or find by listing a folder."""
        # Many files put together names that begin so, for their own methods.
        pieces = _pieces(text) - {"test", "test_"} | _pieces(calls)
        lists_files = _LISTS_FILES.search(text)
        folders = {basename(string.replace(".", "/").rstrip("/")) for string in strings}
        if lists_files:
            folders |= {part for name in imported_modules(text) for part in name.split(".")[-2:]}
        starts = tuple(filter(None, pieces))
        for other in self._sources & self._computed_paths:
            name, folder = basename(other).removesuffix(".py"), dirname(other)
            is_listed = basename(folder) in folders or (lists_files and folder == dirname(path))
            if (
                name.startswith(starts)
                or name.endswith(starts)
                or (is_listed and not is_test_file(other))
            ):
                yield other


def _pieces(text: str) -> set[str]:
    """The fixed parts of names such as `f"impl_{kind}"`."""
    found = ((start or end).removesuffix(".py") for start, end in _PIECE.findall(text))
    return {re.split(r"[./]", piece)[-1] for piece in found}


def _can_read(path: str, text: str, words: set[str], data: str) -> bool:
    name, folder = basename(data), dirname(data)
    if name in text or name.partition(".")[0] in words:
        return True
    if name.endswith(".expect"):  # the harness finds it by the test's class
        classes = tuple(re.findall(r"class (\w+)", text))
        is_beside = dirname(folder) == dirname(path)
        return is_beside and ("assertExpected" in text or name.startswith(classes))
    return data.startswith("test/") and basename(folder) in words - {"test"}
