"""Merges two git branches that both changed the hand edits of one file.

Git cannot merge two manual diffs, because each names the blob that it gives. So porter merges the
files that the diffs give, and stores the result as a new diff.
"""

import os
import re
from contextlib import suppress

from porter.errors import PorterError
from porter.patching import diffs
from porter.patching.edits import blob_id
from porter.patching.hand_edits import find_hand_edits
from porter.patching.merge import Merged, carry
from porter.porting.pending_edits import leave_pending
from porter.porting.reapply_edits import rebuild
from porter.porting.rule_cache import RulesOutput, run_rules_on
from porter.porting.updater import FileUpdate, Updater, notes_on
from porter.workspace.git_history import History
from porter.workspace.layout import MANUAL_SUFFIX, RULE_SUFFIX, Workspace
from porter.workspace.ledger import kept
from porter.workspace.stored_diffs import StoredFile, left_by_git, note_merged, store
from porter.workspace.unmerged import BASE, OURS, THEIRS


def merge_branches(updater: Updater, paths: set[str]) -> list[FileUpdate]:
    """Merge those of `paths` whose manual diff git left in conflict."""
    workspace = updater.workspace
    updates: list[FileUpdate] = []
    for path in sorted(paths & workspace.stored_files):
        with suppress(PorterError):  # a diff that cannot be read is reported by `regen`
            if left_by_git(workspace, path + RULE_SUFFIX):
                store(workspace, path, b"", None)  # the rules give it again
            if left_by_git(workspace, path + MANUAL_SUFFIX):
                with updater.attempt(path, updates) as update:
                    _merge(updater, update, run_rules_on(workspace, path))
    return updates


def _merge(updater: Updater, update: FileUpdate, ruled: RulesOutput) -> None:
    workspace, path, text = updater.workspace, update.path, ruled.source
    stages = workspace.unmerged.get(path + MANUAL_SUFFIX, {})
    sides = [_side(workspace, ruled, stages.get(stage)) for stage in (BASE, OURS, THEIRS)]
    base, ours, theirs = (rebuild(side, text) or Merged(b"", ()) for side in sides)
    # Take the change of one branch, and make it to the other branch's file.
    if stages and not (base.conflicts or ours.conflicts or theirs.conflicts):
        before, after, onto = base.final, theirs, ours
    elif not ours.conflicts and (change := _change(sides[0], sides[2])):
        (before, after), onto = change, ours
    elif not theirs.conflicts and (change := _change(sides[0], sides[1])):
        (before, after), onto = change, theirs
    else:
        raise PorterError(
            f"patches/{path}{MANUAL_SUFFIX} is in conflict, and git's index does not hold two "
            "sides that fit this upstream. Take one side with git and run `porter regen`, "
            "then bring in the other branch's patches/ with `porter import`."
        )
    finals = ours.final, theirs.final, sides[1].final, sides[2].final
    updater.check_overwrite(update, path, *map(blob_id, finals))
    reason = "; ".join(edit.reason for edit in after.edits[:1]) or "changed on the other branch"
    merged = carry(before, find_hand_edits(before, after.final, reason), onto.final)
    fitting = [edit for side in (ours, theirs) if not side.conflicts for edit in side.edits]
    known = sorted(fitting, key=lambda edit: (edit.start, edit.end))
    both = Merged(merged.final, find_hand_edits(text, merged.final, reason, known))
    result = onto if merged.conflicts else both
    is_deleted = text is None and not result.final
    updater.store(update, StoredFile(None, None, None), ruled, None if is_deleted else result, path)
    note_merged(workspace, path + MANUAL_SUFFIX)
    updater.ledger.delete(path)
    updater.apply([path])
    if merged.conflicts:
        leave_pending(workspace, path, text, both)
        update.code = 1
        update.notes += notes_on(path, merged)
    else:
        update.notes.append(f"{path}: merged the hand edits of both branches. Run `git add`.")


def _side(workspace: Workspace, ruled: RulesOutput, blob: str | None) -> StoredFile:
    """One branch's hand edits. A branch that has no manual diff has none."""
    if blob is None:
        return StoredFile(ruled.upstream, None, None)
    data = History(workspace.root, "Merging branches").blobs([blob])[blob]
    # The file had another name on this side, if upstream renamed it on the other.
    named = re.match(rb"diff --git a/(.*) b/\1\r?\n", data)
    diff = diffs.parse(os.fsdecode(named[1]) if named else ruled.path, data)
    base = ruled.source if blob_id(ruled.source) == diff.old_id else kept(workspace, diff.old_id)
    final, edits = diffs.apply(diff, base) if blob_id(base) == diff.old_id else (None, [])
    return StoredFile(ruled.upstream, base, final, edits, current=False, manual=diff)


def _change(base: StoredFile, side: StoredFile) -> tuple[bytes, Merged] | None:
    """A branch's file before and after, if that branch stayed on the upstream of the base."""
    if base.ruled is None or base.final is None:
        return None
    if side.manual is None:
        return base.final, Merged(base.ruled, ())
    if side.ruled == base.ruled and side.final is not None:
        return base.final, Merged(side.final, side.edits)
    return None
