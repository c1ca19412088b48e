"""The record of a file's conflicts, in `patches/test/X.py.conflicts.json`.

It has the hunks that `porter import` could not apply, and what `porter resolve` has dropped.
The file is committed, so every clone sees them. A closed entry stays in it with its reason, which
also stops a second import from opening it again.
"""

import json
from collections.abc import Collection, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from porter.patching.diffs import Damaged
from porter.workspace.files import remove, write_atomic
from porter.workspace.layout import CONFLICTS_SUFFIX, Workspace

FORMAT = 1


class ImportConflict(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    patch: str
    line: int  # in the patch
    cause: str
    test: str = ""  # where it probably belongs
    near: int = 0  # about this line of the file, from 0
    reason: str = ""  # of the hand edit that it would be
    hunk: tuple[str, ...] = ()  # each line starts with a space, + or -
    closed: str = ""  # the reason that was given when it was resolved or dropped
    dropped: str = ""  # by `porter resolve`: "hand edit" or "upstream's change"

    @property
    def source(self) -> str:
        return f"{self.patch}:{self.line}"

    @property
    def identity(self) -> tuple[str, tuple[str, ...] | str]:
        """What stays the same when the patch is imported again."""
        return self.patch, self.hunk or self.cause


class _ConflictFile(Struct, forbid_unknown_fields=True):
    format: int
    conflicts: list[ImportConflict]


def load_conflicts(workspace: Workspace, path: str) -> list[ImportConflict]:
    if path not in workspace.files_with_conflict_record:
        return []
    name = path + CONFLICTS_SUFFIX
    try:
        data = json.loads(workspace.read(workspace.patches, name) or b"")
        if isinstance(data, dict) and data.get("format", FORMAT) != FORMAT:
            raise Damaged(f"patches/{name} is from a newer porter. Upgrade porter.")
        return msgspec.convert(data, _ConflictFile).conflicts
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise Damaged(f"patches/{name} is damaged: {error}. Restore it with git.") from None


def open_conflicts(workspace: Workspace, path: str) -> list[ImportConflict]:
    return [conflict for conflict in load_conflicts(workspace, path) if not conflict.closed]


def store_conflicts(workspace: Workspace, path: str, conflicts: Sequence[ImportConflict]) -> None:
    target = Path(workspace.at(workspace.patches, path + CONFLICTS_SUFFIX))
    if conflicts:
        data = msgspec.to_builtins(_ConflictFile(FORMAT, list(conflicts)))
        text = json.dumps(data, indent=2, ensure_ascii=False) + "\n"
        # A byte that is not UTF-8 is a lone surrogate here, and this writes its JSON escape.
        write_atomic(target, text.encode(errors="backslashreplace"), durable=True)
        workspace.files_with_conflict_record.add(path)
    elif path in workspace.files_with_conflict_record:
        remove(target, workspace.patches)
        workspace.files_with_conflict_record.remove(path)


def close_conflicts(
    workspace: Workspace, path: str, closing: Collection[ImportConflict], reason: str
) -> None:
    if closing:
        conflicts = load_conflicts(workspace, path)
        closed = [replace(each, closed=reason) if each in closing else each for each in conflicts]
        store_conflicts(workspace, path, closed)
