"""The rows of the table, and what a branch can be to each."""

from typing import Literal

from msgspec import Struct

State = Literal["there", "not-needed", "missing", "conflict", "unknown"]
# Those that leave work to do.
OPEN: tuple[State, ...] = ("missing", "conflict", "unknown")


class Cell(Struct, frozen=True, omit_defaults=True):
    state: State
    why: str = ""
    source: str = ""  # the branch to pick it from


THERE = Cell("there")
NO_FILE = Cell("not-needed", "upstream has no such file")
NO_TEST = Cell("not-needed", "upstream has no such test")
EXCLUDED = Cell("not-needed", "porter.toml leaves the file out")


class Row(Struct):
    kind: Literal["hand-edit", "known-failure", "move-to-npu"]
    file: str  # empty for a known failure that names no single file
    test: str  # empty at module level
    reason: str
    change: list[str]  # the lines of a hand edit with their signs, or the entry as it is written
    branches: dict[str, Cell]

    @property
    def is_open(self) -> bool:
        return any(cell.state in OPEN for cell in self.branches.values())
