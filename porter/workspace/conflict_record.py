"""The record of a file's conflicts, in `patches/test/X.py.conflicts.json`.

It has each hand edit or hunk that did not merge, and what `porter resolve` has dropped. The file
is committed, so every clone sees them. A closed entry stays in it with its reason, which also
stops a second import from opening it again.
"""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from porter.patching.diffs import Damaged
from porter.workspace.files import remove, write_atomic
from porter.workspace.layout import CONFLICTS_SUFFIX, Workspace
from porter.workspace.unmerged import has_git_markers, stage

FORMAT = 2  # format 1 lacks `digest`, `place` and `from_other_branch`
Lines = tuple[str, ...]  # without their line ends


class ConflictPlace(Struct, frozen=True, forbid_unknown_fields=True):
    """The lines of the stored file that a hand edit would replace, and those around them."""

    above: Lines
    now: Lines
    below: Lines


class RecordedConflict(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    patch: str
    line: int  # in the patch; 0 for a hand edit of this workspace
    cause: str
    test: str = ""  # where it probably belongs
    near: int = 0  # about this line of the file, from 0
    reason: str = ""  # of the hand edit that it would be
    hunk: Lines = ()  # each line starts with a space, + or -
    place: ConflictPlace | None = None
    from_other_branch: bool = False  # so the lines at its place are those that `--mine` keeps
    closed: str = ""  # the reason that was given when it was resolved or dropped
    dropped: str = ""  # by `porter resolve`: "hand edit" or "upstream's change"

    @property
    def is_imported(self) -> bool:
        return self.line > 0

    @property
    def identity(self) -> tuple[object, ...]:
        """What stays the same when the patch is imported again, or the lines around it change."""
        if self.is_imported:
            return self.patch, self.hunk or self.cause
        return self.test, self.near, self.hunk

    @property
    def key(self) -> tuple[object, ...]:
        return self.identity, self.line, self.closed

    @property
    def description(self) -> str:
        if self.is_imported:
            return f"{self.patch}:{self.line} was not imported: {self.cause}"
        where = f"in {self.test}" if self.test else "at module level"
        return f"the edit {where} ({self.reason}): {self.cause}"


class _ConflictFile(Struct, forbid_unknown_fields=True, kw_only=True):
    format: int
    # Two branches that both change the record both change this line. So git stops, and does not
    # merge by lines, which could put one entry's `closed` on another.
    digest: str = ""
    conflicts: list[RecordedConflict]


def parse_conflicts(path: str, text: bytes) -> list[RecordedConflict]:
    name = f"patches/{path}{CONFLICTS_SUFFIX}"
    if has_git_markers(text):
        raise Damaged(
            f"git could not merge {name}. Run `porter regen`, which merges the two branches."
        )
    try:
        data = json.loads(text)
        if isinstance(data, dict) and data.get("format", FORMAT) not in range(1, FORMAT + 1):
            raise Damaged(f"{name} is from a newer porter. Upgrade porter.")
        return msgspec.convert(data, _ConflictFile).conflicts
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise Damaged(f"{name} is damaged: {error}. Restore it with git.") from None


def load_conflicts(workspace: Workspace, path: str) -> list[RecordedConflict]:
    if path not in workspace.files_with_conflict_record:
        return []
    return parse_conflicts(path, workspace.read(workspace.patches, path + CONFLICTS_SUFFIX) or b"")


def open_conflicts(workspace: Workspace, path: str) -> list[RecordedConflict]:
    return [conflict for conflict in load_conflicts(workspace, path) if not conflict.closed]


def store_conflicts(workspace: Workspace, path: str, conflicts: Sequence[RecordedConflict]) -> None:
    target = Path(workspace.at(workspace.patches, path + CONFLICTS_SUFFIX))
    if conflicts:
        digest = hashlib.sha1(json.dumps(msgspec.to_builtins(conflicts)).encode()).hexdigest()[:12]
        record = _ConflictFile(format=FORMAT, digest=digest, conflicts=list(conflicts))
        data = msgspec.to_builtins(record)
        text = json.dumps(data, indent=2, ensure_ascii=False) + "\n"
        # A byte that is not UTF-8 is a lone surrogate here, and this writes its JSON escape.
        write_atomic(target, text.encode(errors="backslashreplace"), durable=True)
        workspace.files_with_conflict_record.add(path)
    elif path in workspace.files_with_conflict_record:
        remove(target, workspace.patches)
        workspace.files_with_conflict_record.remove(path)


def add_conflicts(workspace: Workspace, path: str, new: Sequence[RecordedConflict]) -> None:
    """Those that are there already are left out: a killed command may have recorded them."""
    if new:
        old = load_conflicts(workspace, path)
        present = {each.key for each in old}
        store_conflicts(workspace, path, old + [each for each in new if each.key not in present])
        # The edit is in no diff now, and `git commit -a` would leave a new record out.
        stage(workspace.root, f"patches/{path}{CONFLICTS_SUFFIX}")
