"""Ascend's YAML lists of the test files that a CI job runs.

A list has `categories`, each with `files` and with `paths` (folders), and may have `exclude`.
The older form has a `whitelist` and a `blacklist`.
"""

import io
import re
import textwrap
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from porter.errors import PorterError
from porter.workspace.files import write_atomic
from porter.workspace.settings import Patterns, nearest

SUFFIXES = (".yml", ".yaml")
CATCH_ALL = "others"
MAX_BYTES = 1 << 20
_INDENT = 2


class Category(Struct):
    files: list[str] | None = None
    paths: list[str] | None = None


class FileList(Struct):
    categories: dict[str, Category | None] = {}
    exclude: list[str] | None = None
    whitelist: list[str] | None = None
    blacklist: list[str] | None = None

    def by_category(self, known: Collection[str]) -> dict[str, str]:
        """The category of each listed file. `files` go before `paths`, and the first one wins."""
        categories = {name: each or Category() for name, each in self.categories.items()}
        tests = [path for path in known if path.rpartition("/")[2].startswith("test_")]
        tests = [path for path in tests if path.endswith(".py")]
        found: dict[str, str] = {}
        for name, category in categories.items():
            found = dict.fromkeys(category.files or (), name) | found
        folders = {name: each.paths or [] for name, each in categories.items()}
        if self.whitelist or self.blacklist:
            folders[CATCH_ALL] = self.whitelist or ["test"]
        elif CATCH_ALL in categories and not categories[CATCH_ALL].files:
            folders[CATCH_ALL] = folders.pop(CATCH_ALL) or ["test"]
        for name, patterns in folders.items():
            found = dict.fromkeys(filter(Patterns(patterns).tests, tests), name) | found
        return {path: name for path, name in found.items() if not self.excludes(path)}

    def excludes(self, path: str) -> bool:
        return bool(Patterns([*(self.exclude or ()), *(self.blacklist or ())]).tests(path))


def listed_files(path: Path, category: str, known: Collection[str]) -> list[str]:
    """The files of one category, or of all. Some may not be among the `known` ones."""
    content = _convert(path, _load(path))
    if not (content.categories or content.whitelist or content.blacklist):
        raise PorterError(f"{path} is not a list of test files: it has no `categories`.")
    if category and category not in (names := content.categories or [CATCH_ALL]):
        raise PorterError(
            f"{path} has no category `{category}`. Did you mean `{nearest(category, names)}`?"
        )
    found = content.by_category(known)
    return sorted(file for file, name in found.items() if category in ("", name))


def add_files(path: Path, category: str, files: Iterable[str]) -> list[str]:
    """Add the files that the list neither has nor excludes, each on a new line, and return them."""
    document: Any = (_load(path) if path.exists() else None) or {}
    content, files = _convert(path, document), sorted(files)
    present = content.by_category(files)
    new = [file for file in files if file not in present and not content.excludes(file)]
    if not new:
        return []
    text = path.read_bytes().decode(errors="surrogateescape") if path.exists() else ""
    keys = ["whitelist"] if content.whitelist else ["categories", category or CATCH_ALL, "files"]
    edited, owner = _with_lines_added(text, document, keys, new), document
    for key in keys:
        if owner.get(key) is None:
            owner[key] = [] if key == keys[-1] else {}
        owner = owner[key]
    owner.extend(new)
    if not _says(edited, document):  # as for `files: [a.py]`, which has no line for each file
        edited = _dumped(document, _line_end(text))
    write_atomic(path.resolve(), edited.encode(errors="surrogateescape"))
    return new


def _with_lines_added(text: str, document: Any, keys: list[str], files: list[str]) -> str:
    """Puts the files, under the keys that are missing, at the end of the innermost block."""
    lines = text.splitlines(keepends=True)
    node, keys, start, column = document, list(keys), -1, -_INDENT
    while keys and keys[0] in (node or ()):
        key = keys.pop(0)
        (start, column), node = (node.lc.data or {}).get(key, (start, column))[:2], node[key]
    end, inner = start + 1, []
    for number, line in enumerate(lines[start + 1 :], start + 1):
        if (code := line.lstrip(" \ufeff")).strip() and not code.startswith(("#", "---")):
            depth = len(line) - len(line.lstrip(" "))
            if depth < column or (depth == column and not code.startswith("-")):
                break
            end = number + 1
            inner.append(depth)
    added: Any = files
    for key in reversed(keys):
        added = {key: added}
    indent, newline = " " * (inner[0] if inner else column + _INDENT), _line_end(text)
    new = [indent + line for line in textwrap.dedent(_dumped(added, "\n")).splitlines()]
    above, below = "".join(lines[:end]), "".join(lines[end:])
    if above and not above.endswith("\n"):
        return above + newline + newline.join(new)
    return above + newline.join(new) + newline + below


def _line_end(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _says(text: str, document: Any) -> bool:
    from ruamel.yaml.error import YAMLError

    try:
        return bool(_yaml().load(text) == document)
    except YAMLError:
        return False


def _dumped(document: Any, newline: str) -> str:
    yaml, text = _yaml(), io.StringIO()
    yaml.indent(mapping=_INDENT, sequence=2 * _INDENT, offset=_INDENT)
    yaml.dump(document, text)
    return re.sub(r"\r?\n", newline, text.getvalue())


def _yaml() -> Any:
    from ruamel.yaml import YAML  # only commands that are given a list pay for this import

    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 4096
    return yaml


def _load(path: Path) -> Any:
    from ruamel.yaml.error import YAMLError

    if path.stat().st_size > MAX_BYTES:
        raise PorterError(f"{path} is larger than 1 MiB, which is too large for a list of files.")
    try:
        return _yaml().load(path)
    except (YAMLError, RecursionError) as error:
        raise PorterError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None


def _convert(path: Path, document: Any) -> FileList:
    try:
        return msgspec.convert(document, FileList)
    except msgspec.ValidationError as error:
        raise PorterError(f"{path} is not a list of test files: {error}.") from None
