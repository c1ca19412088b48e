"""What each torch_npu release has, from the tables that scripts/make_api_table.py writes.

A table maps the dotted name of each module and class to its members. A member is a list of
parameters (a function), a dotted name (an alias, or a module or class with an entry of its own), or
null (a value that the table does not look into).

`2.7.1.json` is the table of the newest post release, and `2.7.1.post2.json` is a Difference.
"""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path

import msgspec

from porter.errors import PorterError
from porter.releases import base, numbers

FOLDER = Path(__file__).parent
# The key of a scope that has members beyond those listed, and the parameters of a class.
OPEN, CALL = "*", "()"

Member = list[str] | str | None


class Table(msgspec.Struct, frozen=True):
    format: int
    release: str
    scopes: dict[str, dict[str, Member]]
    variables: list[str]

    def has(self, name: str) -> bool:
        """Whether `name` exists. What lies inside a plain value is given the benefit of doubt."""
        return self._find(name) is not None

    def reads(self, variable: str) -> bool:
        """Whether this release reads an environment variable."""
        return variable in self.variables

    def parameters(self, name: str) -> tuple[str, ...] | None:
        """A function's or a constructor's parameters, without `self`, with their `*` or `**`."""
        member = self._member(name)
        if isinstance(member, str):
            member = self.scopes[member].get(CALL)
        return tuple(member) if isinstance(member, list) else None

    def members(self, name: str) -> list[str]:
        """The names listed for a module or class."""
        scope = self._member(name)
        if not isinstance(scope, str):
            return []
        return [member for member in self.scopes[scope] if member.isidentifier()]

    def _member(self, name: str) -> Member:
        found = self._find(name)
        return found[0] if found else None

    def _find(self, name: str) -> tuple[Member] | None:
        """The member in a tuple, because None is a member too."""
        root, *parts = name.split(".")
        if root not in self.scopes:
            return None
        member: Member = root
        for part in parts:
            if not isinstance(member, str):
                return (None,)
            scope = self.scopes[member]
            if part not in scope:
                return (None,) if OPEN in scope or part.startswith("__") else None
            member = scope[part]
        return (member,)


class Difference(msgspec.Struct, frozen=True):
    """How the table of an earlier post release differs from that of the newest one."""

    changed: dict[str, dict[str, Member]]
    removed: dict[str, list[str]]
    variables: list[str]

    def applied_to(self, newest: Table, release: str) -> Table:
        scopes = dict(newest.scopes)
        for name in self.changed.keys() | self.removed.keys():
            members = {**scopes.get(name, {}), **self.changed.get(name, {})}
            gone = set(self.removed.get(name, ()))
            scopes[name] = {key: member for key, member in members.items() if key not in gone}
        return Table(newest.format, release, scopes, self.variables)


def releases() -> list[str]:
    """The releases that have a table, oldest first and without their post releases."""
    return sorted({base(path.stem) for path in FOLDER.glob("*.json")}, key=numbers)


def post_number(version: str) -> int | None:
    """2 for `2.7.1.post2+git1a2b`."""
    found = re.search(r"\.post(\d{1,9})", version)
    return int(found[1]) if found else None


@cache
def table(release: str) -> Table:
    """`2.7.1` means its newest post release, and `2.7.1.post0` the first release of all.

    A post release that has no table gets that of the one before it.
    """
    if base(release) not in releases():
        raise PorterError(
            f"there is no API table for torch_npu {release}. "
            f"Name one of {', '.join(releases())} in porter.toml."
        )
    newest = msgspec.json.decode((FOLDER / f"{base(release)}.json").read_bytes(), type=Table)
    wanted = post_number(release)
    if wanted is None or wanted >= (post_number(newest.release) or 0):
        return newest
    files = {post_number(path.stem) or 0: path for path in FOLDER.glob(f"{base(release)}.post*")}
    if not files:
        return newest
    path = files[max((post for post in files if post <= wanted), default=min(files))]
    return msgspec.json.decode(path.read_bytes(), type=Difference).applied_to(newest, path.stem)
