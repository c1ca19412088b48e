"""Finds what a branch changes in the known failures and in porter.toml."""

import json
from collections.abc import Iterator

import msgspec

from porter.report.model import ListChange
from porter.results.known_failures import KnownFailures
from porter.syntax.test_ids import first_part
from porter.workspace.layout import Workspace

# For each entry's test file and name, the rest of the entry.
_Entries = dict[tuple[str, str], str]


def changes(old: _Entries, new: _Entries) -> Iterator[ListChange]:
    for key in sorted(old.keys() | new.keys()):
        if key not in old:
            yield ListChange("added", *key, "", new[key])
        elif key not in new:
            yield ListChange("removed", *key, old[key], "")
        elif old[key] != new[key]:
            yield ListChange("changed", *key, old[key], new[key])


def _add(entries: _Entries, key: tuple[str, str], text: str) -> None:
    """An entry that is written twice must not hide its twin."""
    entries[key] = f"{entries[key]}; {text}" if key in entries else text


def known_failures_of(workspace: Workspace) -> _Entries:
    entries: _Entries = {}
    for entry in KnownFailures(workspace.root).entries:
        file = first_part(entry.test) if entry.test.startswith("test/") else ""
        _, _, rest = str(entry).partition(f" | {entry.where} | ")
        _add(entries, (file, f"{entry.test} ({entry.where})"), rest)
    return entries


def accepts_of(workspace: Workspace) -> _Entries:
    entries: _Entries = {}
    for entry in workspace.settings.accept:
        scope = f'matching "{entry.match}"' if entry.match else "of any cause"
        file = f"test/{entry.file.removeprefix('generated/').removeprefix('test/')}"
        _add(entries, (file, f"{entry.finding} in {entry.file}, {scope}"), entry.reason)
    return entries


def settings_of(workspace: Workspace) -> _Entries:
    entries: _Entries = {}
    for key, value in msgspec.to_builtins(workspace.settings).items():
        if key == "accept":
            continue
        if isinstance(value, dict):
            entries |= {("", f"{key}.{name}"): json.dumps(each) for name, each in value.items()}
        elif isinstance(value, list | tuple):
            entries |= {("", f"{key}: {each}"): "" for each in value}
        else:
            entries["", key] = json.dumps(value)
    return entries
