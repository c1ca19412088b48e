"""What each torch_npu release has, from the tables that scripts/make_api_table.py writes.

A table maps the dotted name of each module and class to its members. A member is a list of
parameters (a function), a dotted name (an alias, or a module or class with an entry of its own), or
null (a value that the table does not look into).
"""

from __future__ import annotations

from functools import cache
from pathlib import Path

import msgspec

from porter.errors import PorterError

FOLDER = Path(__file__).parent
# The key of a scope that has members beyond those listed, and the parameters of a class.
OPEN, CALL = "*", "()"

Member = list[str] | str | None


class Table(msgspec.Struct, frozen=True):
    format: int
    release: str
    imported: bool
    scopes: dict[str, dict[str, Member]]

    def has(self, name: str) -> bool:
        """Whether `name` exists. What lies inside a plain value is given the benefit of doubt."""
        return self._find(name) is not None

    def verified(self, name: str) -> bool:
        """Whether `name` is known to exist, and not guessed from the strings of a binary."""
        found = self._find(name)
        return found is not None and found[1]

    def parameters(self, name: str) -> tuple[str, ...] | None:
        """A function's or a constructor's parameters, without `self`, with their `*` or `**`."""
        found = self._find(name)
        member = found[0] if found else None
        if isinstance(member, str):
            member = self.scopes[member].get(CALL)
        return tuple(member) if isinstance(member, list) else None

    def members(self, name: str) -> list[str]:
        """The names listed for a module or class."""
        found = self._find(name)
        if found is None or not isinstance(found[0], str):
            return []
        return [member for member in self.scopes[found[0]] if member.isidentifier()]

    def _find(self, name: str) -> tuple[Member, bool] | None:
        root, *parts = name.split(".")
        if root not in self.scopes:
            return None
        member: Member = root
        sure = True
        for part in parts:
            if not isinstance(member, str):
                return None, False
            scope = self.scopes[member]
            if part not in scope:
                return (None, False) if OPEN in scope or part.startswith("__") else None
            sure = sure and (self.imported or not f"{member}.".startswith("torch_npu._C."))
            member = scope[part]
        return member, sure


def releases() -> list[str]:
    """The releases that have a table, oldest first."""
    names = (path.stem for path in FOLDER.glob("*.json"))
    return sorted(names, key=lambda name: [int(part) for part in name.split(".")])


def base_release(version: str) -> str:
    """`2.7.1` for `2.7.1.post2` or `2.7.1+git1a2b`."""
    return version.partition("+")[0].partition(".post")[0]


@cache
def table(release: str) -> Table:
    base = base_release(release)
    if base not in releases():
        raise PorterError(
            f"there is no API table for torch_npu {release}. "
            f"Name one of {', '.join(releases())} in porter.toml."
        )
    return msgspec.json.decode((FOLDER / f"{base}.json").read_bytes(), type=Table)
