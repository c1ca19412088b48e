"""Applies and writes a file's generated diff and manual diff."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from shlex import quote

from msgspec import Struct

from porter import __version__
from porter.errors import PorterError
from porter.patching import diffs
from porter.patching.diffs import NO_FILE, Damaged, DamagedDiff, Diff
from porter.patching.edits import Edit, blob_id
from porter.workspace.files import remove, write_atomic
from porter.workspace.layout import MANUAL_SUFFIX, RULE_SUFFIX, Workspace
from porter.workspace.ledger import back_up, is_blob, keep, kept
from porter.workspace.unmerged import has_git_markers


class Stale(PorterError):
    """The stored diffs were made from another upstream file."""


class StoredFile(Struct, frozen=True):
    """What the diffs give. A text is None if there is no such file, or if its base is lost."""

    upstream: bytes | None  # as it is now
    ruled: bytes | None  # what the hand edits were made on
    final: bytes | None
    edits: Sequence[Edit] = ()  # the hand edits, in the lines of `ruled`
    current: bool = True  # the diffs apply to upstream as it is now
    manual: Diff | None = None
    known_id: str = ""  # of `final`, if a diff has named it

    @property
    def final_id(self) -> str:
        return self.known_id or blob_id(self.final)


@contextmanager
def _blaming(path: str, suffix: str) -> Iterator[None]:
    try:
        yield
    except DamagedDiff as error:
        again = ""
        if suffix == RULE_SUFFIX:
            again = f", or delete it and run `porter regen {shown(path)}`"
        name, mend = f"patches/{path}{suffix}", f"Restore it with git{again}."
        raise DamagedDiff(error.line, error.cause, name, mend) from None


def shown(path: str) -> str:
    """The path as users type it in a command."""
    return quote(path.removeprefix("test/")) if not path.startswith("test/-") else quote(path)


def _read(workspace: Workspace, path: str, suffix: str) -> Diff | None:
    if path + suffix not in workspace.diff_files:
        return None
    data = workspace.read(workspace.patches, path + suffix) or b""
    if _is_unmerged(workspace, path + suffix, data):
        raise Damaged(
            f"git could not merge patches/{path}{suffix}. Run `porter regen {shown(path)}`, "
            "which merges the two branches."
        )
    with _blaming(path, suffix):
        return diffs.parse(path, data)


def left_by_git(workspace: Workspace, name: str) -> bool:
    """Whether this stored diff is still as a git merge with conflicts left it."""
    data = name in workspace.diff_files and workspace.read(workspace.patches, name)
    return bool(data) and _is_unmerged(workspace, name, data or b"")


def _is_unmerged(workspace: Workspace, name: str, data: bytes) -> bool:
    if has_git_markers(data):
        return True
    # If one branch deleted the diff, git leaves the other's in place with no markers.
    stages = workspace.unmerged.get(f"patches/{name}", {}) if name.endswith(MANUAL_SUFFIX) else {}
    if len(stages) != 2 or not any(is_blob(data, blob) for blob in stages.values()):
        return False
    return workspace.read(workspace.private, f"merged/{name}") != _merge_state(workspace, name)


def _merge_state(workspace: Workspace, name: str) -> bytes:
    written = os.stat(workspace.at(workspace.patches, name)).st_mtime_ns
    return repr((workspace.unmerged.get(f"patches/{name}"), written)).encode()


def _note_merged(workspace: Workspace, name: str) -> None:
    """Remember that porter has merged this diff. Git lists it as unmerged until `git add`."""
    if name in workspace.diff_files and f"patches/{name}" in workspace.unmerged:
        write_atomic(
            workspace.at(workspace.private, f"merged/{name}"), _merge_state(workspace, name)
        )


def base_id(workspace: Workspace, name: str) -> str | None:
    """The id of the text that a stored diff applies to."""
    ids = diffs.blob_ids(workspace.read(workspace.patches, name) or b"")
    return ids[0] if ids else None


def read_upstream(workspace: Workspace, path: str) -> bytes | None:
    """The upstream file, with the line ends that it had when its diffs were made."""
    if path not in workspace.upstream_files:
        return None
    data = workspace.read(workspace.upstream, path)
    if data and workspace.has_diffs(path) and b"\r" in data:
        recorded = base_id(workspace, path + RULE_SUFFIX) or base_id(
            workspace, path + MANUAL_SUFFIX
        )
        return is_blob(data, recorded or "") or data
    return data


def read_stored(workspace: Workspace, path: str) -> StoredFile:
    """Apply the stored diffs: to a kept base, if upstream has moved on."""
    upstream = text = read_upstream(workspace, path)
    ruled, current, text_id = text, True, ""
    edits: Sequence[Edit] = ()
    manual = _read(workspace, path, MANUAL_SUFFIX)
    for suffix, diff in (RULE_SUFFIX, _read(workspace, path, RULE_SUFFIX)), (MANUAL_SUFFIX, manual):
        if diff is None:
            continue
        if (text_id or blob_id(text)) != diff.old_id:
            text, current = kept(workspace, diff.old_id), False
        base, made = text, list[Edit]()
        if base is not None or diff.old_id == NO_FILE:
            with _blaming(path, suffix):
                text, made = diffs.apply(diff, base)
        text_id = NO_FILE if text is None else diff.new_id
        ruled, edits = (base, made) if diff is manual else (text, ())
    if upstream is None and path + RULE_SUFFIX in workspace.diff_files:
        current = current and path in workspace.twins
    return StoredFile(upstream, ruled, text, edits, current, manual, text_id)


def load(workspace: Workspace, path: str) -> StoredFile:
    """Apply the stored diffs to upstream as it is now. Raises Stale or Damaged."""
    stored = read_stored(workspace, path)
    if not stored.current:
        raise Stale(
            f"the diffs of {path} were made from another upstream file. Run `porter regen`."
        )
    return stored


def store(
    workspace: Workspace, path: str, rule_diff: bytes | None, manual_diff: bytes | None
) -> bool:
    """Write the diffs that differ, and say if any did. Empty deletes one; None leaves it."""
    changed = False
    for suffix, data in (RULE_SUFFIX, rule_diff), (MANUAL_SUFFIX, manual_diff):
        name = path + suffix
        if data is None or (not data and name not in workspace.diff_files):
            continue
        old = workspace.read(workspace.patches, name)
        if old == data:
            continue
        changed = True
        if old and suffix == MANUAL_SUFFIX:
            back_up(workspace, f"patches/{name}", old)
        target = Path(workspace.at(workspace.patches, name))
        if data:
            write_atomic(target, data, durable=suffix == MANUAL_SUFFIX)
            workspace.diff_files.add(name)
        else:
            remove(target, workspace.patches)
            workspace.diff_files.discard(name)
    if manual_diff:
        _note_merged(workspace, path + MANUAL_SUFFIX)
    return changed


def keep_base(workspace: Workspace, stored: StoredFile) -> None:
    """Call before replacing a generated diff: a kill may leave the manual one on the old text."""
    if stored.manual and stored.ruled is not None:
        keep(workspace, stored.ruled)


def version_note(workspace: Workspace) -> str:
    """Why the rules may give other diffs here than they gave a teammate; empty if no reason."""
    writer = workspace.settings.porter
    if writer == __version__:
        return ""
    return (
        f"porter {writer} wrote the diffs and this is porter {__version__}. "
        f"Install {writer}, or run `porter regen` to move everyone to {__version__}."
    )
