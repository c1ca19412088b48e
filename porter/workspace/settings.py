"""Reads `porter.toml`, and changes it without losing a comment."""

import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from porter import __version__
from porter.errors import PorterError
from porter.syntax.test_ids import split_first
from porter.workspace.files import write_atomic
from porter.workspace.rule_options import Options

NAME = "porter.toml"
FORMAT = 1
BLINDED = "blinded-test"  # the one finding that `porter test` reports, and `porter check` cannot
_EMPTY_ACCEPT = re.compile(
    r"^(?:[ \t]*#.*\n)*[ \t]*\[\[[ \t]*accept[ \t]*\]\].*\n\n?"
    r"(?=(?:[ \t]*(?:#.*)?\n)*[ \t]*(?:\[|\Z))",
    re.MULTILINE,
)
Text = Annotated[str, Meta(pattern=r"\S")]


class Upstream(Struct, frozen=True, forbid_unknown_fields=True):
    source: str = ""
    ref: str = ""
    pin: str = ""  # `REF@COMMIT`, so that a ref changed by hand is seen; a digest for a folder


class Accept(Struct, frozen=True, forbid_unknown_fields=True):
    """A finding that is known and wanted."""

    file: Text
    finding: Text
    reason: Text
    match: str = ""

    def covers(self, path: str) -> bool:
        """Whether it names this file, which may be copied from a finding's own line."""
        file = self.file.strip().removeprefix("generated/")
        return file == path or matches(file, path)

    def accepts(self, finding: str, path: str, cause: str) -> bool:
        return self.finding.strip() == finding and self.match.strip() in cause and self.covers(path)


class Settings(Struct, frozen=True, forbid_unknown_fields=True, dict=True):
    format: int = FORMAT
    porter: str = __version__
    torch_npu: str = Options().torch_npu
    checkout: str = ""  # of torch_npu, whose Python code the tests run on
    whole_tree: bool = False
    include: tuple[Text, ...] = ()
    exclude: tuple[Text, ...] = ()
    preamble: tuple[Text, ...] = ()
    only: tuple[Text, ...] = ()
    move_to_npu: tuple[Text, ...] = ()
    upstream: Upstream = Upstream()
    rules_off: dict[str, tuple[str, ...]] = {}
    renames: dict[str, str] = {}
    accept: tuple[Accept, ...] = ()

    def selects(self, path: str) -> bool:
        """Whether `--all` and a folder take this file."""
        wanted = not self.include or bool(self._lists["include"].tests(path))
        return wanted and not self._lists["exclude"].tests(path)

    def options(self, path: str) -> Options:
        off = {
            rule for key, rules in self.rules_off.items() if matches(key, path) for rule in rules
        }
        only = self._lists["only"].tests(path)
        return Options(
            torch_npu=self.torch_npu,
            rules_off=tuple(sorted(off)),
            renames=tuple(sorted(self.renames.items())),
            preamble=bool(self._lists["preamble"].tests(path)),
            only=() if "*" in only else only,
            move_to_npu=self._lists["move_to_npu"].tests(path),
        )

    def idle_entries(self, paths: Iterable[str]) -> list[str]:
        """The entries that name none of `paths`: mistyped, or left behind by upstream."""
        lists = {**self._lists, "rules_off": Patterns(self.rules_off)}
        names = set(paths)
        return [f"{key}: {entry}" for key, given in lists.items() for entry in given.idle(names)]

    @cached_property
    def _lists(self) -> dict[str, "Patterns"]:
        keys = ("include", "exclude", "preamble", "only", "move_to_npu")
        return {key: Patterns(getattr(self, key)) for key in keys}


def _rooted(pattern: str) -> str:
    typed = pattern.strip().replace("\\", "/").removeprefix("./").rstrip("/")
    return "test/" + f"{typed}/".removeprefix("test/").rstrip("/") if typed != "test" else typed


def matches(pattern: str, path: str) -> bool:
    """Whether a file, folder or glob under `test/` takes in `path`."""
    rooted = _rooted(pattern)
    globs = {rooted, rooted.replace("**/", "")}
    return path == rooted or any(fnmatchcase(path, g) or fnmatchcase(path, f"{g}/*") for g in globs)


class Patterns:
    """Entries of the form `FILES[::Class[::test]]`. Plain paths are looked up, not searched."""

    def __init__(self, entries: Iterable[str]) -> None:
        self._tests: dict[str, set[str]] = {}
        for entry in entries:
            files, test = split_first(entry)
            self._tests.setdefault(_rooted(files), set()).add(test.strip() or "*")
        self._globs = [files for files in self._tests if re.search(r"[*?[]", files)]

    def _keys(self, path: str) -> Iterable[str]:
        yield from (files for files in self._globs if matches(files, path))
        while path:
            yield path
            path = path.rpartition("/")[0]

    def tests(self, path: str) -> tuple[str, ...]:
        """What is named in this file: tests, or `*` for all of it."""
        if not self._tests:
            return ()
        return tuple(sorted({t for key in self._keys(path) for t in self._tests.get(key, ())}))

    def idle(self, paths: set[str]) -> list[str]:
        unseen = self._tests.keys() - paths
        for path in paths:
            if not unseen:
                break
            unseen.difference_update(self._keys(path))
        return sorted(files.removeprefix("test/") for files in unseen)


def nearest(word: str, valid: Iterable[str]) -> str:
    return get_close_matches(word, list(valid), n=1, cutoff=0)[0]


def load(path: Path) -> Settings:
    try:
        table = msgspec.toml.decode(path.read_text(encoding="utf-8-sig"))
        if isinstance(written := table.get("format"), int) and written > FORMAT:
            by = table.get("porter", "a newer release")
            raise PorterError(f"{NAME} has format {written}, from porter {by}. Upgrade porter.")
        settings = msgspec.convert(table, Settings)
    except UnicodeError as error:
        raise PorterError(f"{NAME} is not UTF-8 ({error}). Save it as UTF-8.") from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise PorterError(f"{NAME}: {_explained(str(error))}") from None
    _check_names(settings)
    return settings


def written_keys(path: Path) -> set[str]:
    """The top-level keys that the file sets, as opposed to those left at their defaults."""
    return set(msgspec.toml.decode(path.read_text(encoding="utf-8-sig")))


def _explained(error: str) -> str:
    unknown = re.match(r"Object contains unknown field `(.*?)`(?: - at `\$\.(\w+))?", error)
    if not unknown:
        blank = re.sub(r"Expected `str` matching regex \S+", "this is empty", error)
        return blank.replace("`$.", "`")
    key, table = unknown.groups()
    if table and key in Settings.__struct_fields__:
        return f"`{key}` is under [{table}]. Move it above the first table."
    valid = {"upstream": Upstream, "accept": Accept}.get(table, Settings).__struct_fields__
    where = f" in [{table}]" if table else ""
    return f"unknown key `{key}`{where}. Did you mean `{nearest(key, valid)}`?"


def _check_names(settings: Settings) -> None:
    for name in (*settings.renames, *settings.renames.values()):
        if not all(part.isidentifier() for part in name.split(".")):
            raise PorterError(f"{NAME}: `{name}` in [renames] is not a dotted Python name.")


def update(path: Path, changes: dict[str, Any]) -> None:
    """Set keys such as `upstream.pin`. An empty value takes its key out."""
    import tomlkit

    document = tomlkit.parse(path.read_text(encoding="utf-8-sig"))
    for dotted, value in changes.items():
        outer, _, key = dotted.rpartition(".")
        table = document.setdefault(outer, tomlkit.table()) if outer else document
        if not value:
            table.pop(key, None)
        elif isinstance(value, list | tuple):
            array = table.setdefault(key, tomlkit.array())
            for stale in [item for item in array if item not in value]:
                array.remove(stale)
            present = set(array)
            array.extend(item for item in value if item not in present)
            array.multiline(True)
        else:
            table[key] = value
    write_atomic(path, tomlkit.dumps(document).encode(), durable=True)


def remove_accepts(path: Path, entries: Collection[Accept]) -> None:
    """Take out these `[[accept]]` entries, each with the comments directly above it."""
    import tomlkit

    if not entries:
        return
    document: Any = tomlkit.parse(path.read_text(encoding="utf-8-sig"))
    tables = document["accept"]
    for at in reversed(range(len(tables))):
        if msgspec.convert(tables[at].unwrap(), Accept) not in entries:
            continue
        if isinstance(tables, tomlkit.items.AoT):
            # To tomlkit, the comments above the next table are part of this one. So this one is
            # only emptied here, and its header is cut out of the text below.
            for key in list(tables[at]):
                del tables[at][key]
        else:
            del tables[at]
    write_atomic(path, _EMPTY_ACCEPT.sub("", tomlkit.dumps(document)).encode(), durable=True)
