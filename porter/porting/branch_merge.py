"""Finishes a git merge, rebase or cherry-pick for the files that git left in conflict.

Git cannot merge two manual diffs, because each names the blob that it gives. So porter merges the
files that the diffs give. It stores what merged, and puts the rest on record.
"""

import os
import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress

from porter.errors import PorterError
from porter.patching import diffs
from porter.patching.edits import blob_id
from porter.porting.merge_hand_edits import merge_hand_edits
from porter.porting.rule_cache import RulesOutput, run_rules_on
from porter.porting.updater import FileUpdate, Updater
from porter.results import known_failures
from porter.results.known_failure_merge import merge_known_failures
from porter.workspace.conflict_record import add_conflicts, parse_conflicts, store_conflicts
from porter.workspace.git_history import History
from porter.workspace.layout import CONFLICTS_SUFFIX, MANUAL_SUFFIX, RULE_SUFFIX, Workspace
from porter.workspace.ledger import kept
from porter.workspace.stored_diffs import StoredFile, left_by_git, store
from porter.workspace.unmerged import BASE, MINE, OTHER, has_git_markers

Sides = Mapping[int, bytes]  # a side that lacks the file is left out
_HEADER = re.compile(rb"diff --git a/(.*) b/\1\r?\n")
_REASON = re.compile(rb"^@@ .* @@ .* # ", re.MULTILINE)


def merge_branches(updater: Updater, paths: set[str]) -> list[FileUpdate]:
    """Merge the known failures, and what `patches/` has for `paths`. `generated/` is left alone."""
    workspace = updater.workspace
    updates: list[FileUpdate] = []
    if sides := _sides(workspace, known_failures.NAME):
        with updater.attempt(known_failures.NAME, updates) as update:
            update.code, update.notes = merge_known_failures(workspace, sides)
    for path in sorted(paths & workspace.files_with_conflict_record):
        with suppress(PorterError):  # a file that cannot be read is reported by `regen`
            if has_git_markers(workspace.read(workspace.patches, path + CONFLICTS_SUFFIX) or b""):
                with updater.attempt(path, updates) as update:
                    _merge_record(workspace, update)
    for path in sorted(paths & workspace.stored_files):
        for suffix in RULE_SUFFIX, MANUAL_SUFFIX:
            with suppress(PorterError):
                if left_by_git(workspace, path + suffix):
                    with updater.attempt(path, updates) as update:
                        _merge_diff(updater, update, suffix, updates)
    return updates


def _sides(workspace: Workspace, name: str) -> Sides:
    ids = workspace.unmerged.get(name, {})
    blobs = History(workspace.root, "Merging branches").blobs(ids.values()) if ids else {}
    return {side: blobs[blob] for side, blob in ids.items()}


def _require_sides(name: str, sides: Sides) -> None:
    if not sides:
        raise PorterError(
            f"{name} has conflict markers, and git no longer holds its two sides. If you have not "
            f"committed it, run `git checkout --merge {name}` and `porter regen`. Otherwise take "
            "one side with git, and bring in the other branch's edits with `porter pick`."
        )
    if any(has_git_markers(sides.get(side, b"")) for side in (MINE, OTHER)):
        raise PorterError(
            f"git took {name} for another file under a new name, and mixed the two. Abort the "
            "git command, and run it again with `-X no-renames`."
        )


def _merge_record(workspace: Workspace, update: FileUpdate) -> None:
    path = update.path
    sides = _sides(workspace, name := f"patches/{path}{CONFLICTS_SUFFIX}")
    _require_sides(name, sides)
    base, mine, other = (
        parse_conflicts(path, text) if text and not has_git_markers(text) else []
        for text in map(sides.get, (BASE, MINE, OTHER))
    )
    in_base, in_mine, in_other = ({e.key for e in entries} for entries in (base, mine, other))
    removed = in_base - (in_mine & in_other)
    entries = [*mine, *(each for each in other if each.key not in in_mine)]
    store_conflicts(workspace, path, [each for each in entries if each.key not in removed])
    update.notes.append(f"{path}: merged the conflict records of both branches. Run `git add`.")


def _merge_diff(
    updater: Updater, update: FileUpdate, suffix: str, updates: list[FileUpdate]
) -> None:
    workspace, path = updater.workspace, update.path
    sides = _sides(workspace, name := f"patches/{path}{suffix}")
    if suffix == MANUAL_SUFFIX or any(map(_REASON.search, sides.values())):
        _require_sides(name, sides)
    by_file: dict[str, dict[int, bytes]] = defaultdict(dict)
    for side, data in sides.items():
        if owner := _owner(workspace, path, suffix, data):
            by_file[owner][side] = data
    for owner in sorted(by_file.keys() - {path}):
        updates.append(other := FileUpdate(owner))
        _merge_manual_diff(updater, other, by_file[owner])
    if suffix == MANUAL_SUFFIX or path in by_file:
        _merge_manual_diff(updater, update, by_file[path])
    else:
        store(workspace, path, b"", None)  # the rules give it again


def _owner(workspace: Workspace, path: str, suffix: str, data: bytes) -> str:
    """The file whose hand edits this side holds, or "" if it is a generated diff.

    If a branch deletes one diff and adds a similar one, git takes that for a rename, and files
    the sides of both under one name. It is a rename only if upstream no longer has the old file.
    """
    named = os.fsdecode(header[1]) if (header := _HEADER.match(data)) else path
    if not (_REASON.search(data) or (named == path and suffix == MANUAL_SUFFIX)):
        return ""
    return named if named in workspace.portable_files else path


def _merge_manual_diff(updater: Updater, update: FileUpdate, sides: Sides) -> None:
    workspace, path = updater.workspace, update.path
    ruled = run_rules_on(workspace, path)
    # If the branches have merged each other before, git's base is itself a merge with markers.
    has_base = not has_git_markers(sides.get(BASE, b""))
    base = _stored(workspace, ruled, sides.get(BASE)) if has_base else None
    mine, other = (_stored(workspace, ruled, sides.get(side)) for side in (MINE, OTHER))
    merged, conflicts = merge_hand_edits(path, ruled.source, base, mine, other)
    add_conflicts(workspace, path, conflicts)
    updater.store(update, StoredFile(None, None, None), ruled, merged)
    update.notes.append(f"{path}: merged the hand edits of both branches. Run `git add patches/`.")


def _stored(workspace: Workspace, ruled: RulesOutput, data: bytes | None) -> StoredFile:
    """One branch's hand edits. A branch that has no manual diff has none."""
    if data is None:
        return StoredFile(ruled.upstream, None, None)
    # The file had another name on this side, if upstream renamed it on the other.
    named = _HEADER.match(data)
    diff = diffs.parse(os.fsdecode(named[1]) if named else ruled.path, data)
    base = ruled.source if blob_id(ruled.source) == diff.old_id else kept(workspace, diff.old_id)
    final, edits = diffs.apply(diff, base) if blob_id(base) == diff.old_id else (None, [])
    return StoredFile(ruled.upstream, base, final, edits, current=False, manual=diff)
