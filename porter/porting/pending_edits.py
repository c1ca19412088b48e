"""Keeps the reasons of merged edits that wait in `generated/` until a conflict is resolved."""

from collections.abc import Sequence
from pathlib import Path

from porter.patching import diffs
from porter.patching.edits import Edit, blob_id
from porter.patching.merge import Merged
from porter.workspace.files import read, remove, write_atomic
from porter.workspace.layout import MANUAL_SUFFIX, Workspace


def _place(workspace: Workspace, path: str) -> Path:
    return Path(workspace.at(workspace.private, f"pending/{path}{MANUAL_SUFFIX}"))


def leave_pending(workspace: Workspace, path: str, ruled: bytes | None, merged: Merged) -> None:
    """The diff kept beside the file lets `save` give each edit the reason that it came with."""
    write_atomic(_place(workspace, path), diffs.render(path, ruled, merged.final, merged.edits))
    write_atomic(workspace.at(workspace.generated, path), merged.final)


def pending_edits(workspace: Workspace, path: str, ruled: bytes | None) -> Sequence[Edit]:
    data = read(_place(workspace, path))
    diff = diffs.parse(path, data) if data else None
    return diff.edits if diff and diff.old_id == blob_id(ruled) else ()


def clear_pending(workspace: Workspace, path: str) -> None:
    remove(_place(workspace, path), workspace.private)
