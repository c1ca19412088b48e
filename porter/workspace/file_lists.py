"""Ascend's YAML lists of the test files that a CI job runs.

A list has `categories`, each with `files` and with `paths` (folders), and may have `exclude`.
The older form has a `whitelist` and a `blacklist`.
"""

import io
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
    """Add the files that the list neither has nor excludes, and return them. Comments stay."""
    from ruamel.yaml.util import load_yaml_guess_indent

    document: Any = (_load(path) if path.exists() else None) or {}
    content, files = _convert(path, document), sorted(files)
    present = content.by_category(files)
    new = [file for file in files if file not in present and not content.excludes(file)]
    if not new:
        return []
    owner, keys = document, ["categories", category or CATCH_ALL, "files"]
    if content.whitelist:
        keys = ["whitelist"]
    for key in keys:
        if owner.get(key) is None:
            owner[key] = [] if key == keys[-1] else {}
        owner = owner[key]
    owner.extend(new)
    yaml, text = _yaml(), io.StringIO()
    if path.exists():
        _, indent, offset = load_yaml_guess_indent(path.read_text(encoding="utf-8-sig"))
        yaml.indent(mapping=2, sequence=indent or 2, offset=offset or 0)
    yaml.dump(document, text)
    write_atomic(path, text.getvalue().encode())
    return new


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
