"""Finds the changed lines between two texts, and applies such edits."""

import hashlib
from collections.abc import Iterable, Sequence

from msgspec import Struct


class Edit(Struct, frozen=True):
    """Lines `start` to `end` (from 0, end excluded) give way to `lines`."""

    start: int
    end: int
    lines: tuple[bytes, ...]
    test: str = ""  # `Class::test`; empty at module level
    reason: str = ""  # only a hand edit has one

    @property
    def growth(self) -> int:
        return len(self.lines) - (self.end - self.start)

    def moved(self, by: int) -> "Edit":
        return Edit(self.start + by, self.end + by, self.lines, self.test, self.reason)

    def overlaps(self, other: "Edit") -> bool:
        return self.start < other.end and other.start < self.end


def blob_id(data: bytes | None) -> str:
    """Git's name for this content; all zeros for a file that does not exist."""
    if data is None:
        return "0" * 40
    digest = hashlib.sha1(b"blob %d\0" % len(data))
    digest.update(data)
    return digest.hexdigest()


def changes(old: Sequence[bytes], new: Sequence[bytes]) -> list[Edit]:
    """The edits that turn `old` into `new`, by libgit2's diff."""
    if old == new:
        return []
    from pygit2 import Patch  # slow to import, and most runs diff nothing
    from pygit2.enums import DiffOption

    texts = b"".join(old), b"".join(new)  # the patch points into these
    flag = DiffOption.FORCE_TEXT | DiffOption.INDENT_HEURISTIC
    edits = []
    for hunk in Patch.create_from(*texts, flag=flag, context_lines=0).hunks:
        start = hunk.old_start - bool(hunk.old_lines)
        first = hunk.new_start - bool(hunk.new_lines)
        added = tuple(new[first : first + hunk.new_lines])
        edits.append(Edit(start, start + hunk.old_lines, added))
    return edits


def splice(old: Sequence[bytes], edits: Iterable[Edit]) -> list[bytes]:
    """Make `edits`, which are in order and do not overlap."""
    new: list[bytes] = []
    done = 0
    for edit in edits:
        new += old[done : edit.start]
        new += edit.lines
        done = edit.end
    new += old[done:]
    return new


def join_reasons(reasons: Iterable[str]) -> str:
    return "; ".join(
        dict.fromkeys(part for reason in reasons for part in reason.split("; ") if part)
    )
