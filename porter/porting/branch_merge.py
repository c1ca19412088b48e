"""Two git branches that changed the diffs of one file.

Git cannot merge them, since each names the blob that it gives. The files that they give can be.
"""

import subprocess

from porter.errors import PorterError
from porter.patching import diffs
from porter.patching.edits import blob_id
from porter.patching.hand_edits import find_hand_edits
from porter.patching.merge import Merged, carry
from porter.porting.pending_edits import leave_pending
from porter.porting.reapply_edits import rebuild
from porter.porting.rule_cache import Ruled, run_rules_on
from porter.porting.updater import Outcome, Updater, notes_on
from porter.workspace.layout import MANUAL_SUFFIX, RULE_SUFFIX
from porter.workspace.ledger import kept
from porter.workspace.stored_diffs import Stored, left_by_git, store

BASE, OURS, THEIRS = 1, 2, 3  # the stages of git's index


def merge_branches(updater: Updater, paths: set[str]) -> list[Outcome]:
    """Mend those of `paths` whose manual diff git left in conflict. Others are left to `regen`."""
    workspace = updater.workspace
    outcomes: list[Outcome] = []
    for path in sorted(paths & workspace.stored_files):
        if left_by_git(workspace, path + RULE_SUFFIX):
            store(workspace, path, b"", None)  # the rules give it again
        if left_by_git(workspace, path + MANUAL_SUFFIX):
            with updater.attempt(path, outcomes) as outcome:
                _merge(updater, outcome, run_rules_on(workspace, path))
    return outcomes


def _merge(updater: Updater, outcome: Outcome, ruled: Ruled) -> None:
    path, text = outcome.path, ruled.source
    base, ours, theirs = (_side(updater, ruled, stage) for stage in (BASE, OURS, THEIRS))
    if not (ours and theirs) or ours.conflicts or theirs.conflicts:
        raise PorterError(
            f"patches/{path}{MANUAL_SUFFIX} has conflict markers, and git's index does not hold "
            "two sides that fit this upstream. Take one side with git and run `porter regen`, "
            "then bring in the other branch's patches/ with `porter import`."
        )
    updater.make_way(outcome, path, blob_id(ours.final), blob_id(theirs.final))
    common = base.final if base and not base.conflicts else text or b""
    reason = "; ".join(edit.reason for edit in theirs.edits[:1]) or "merged"
    merged = carry(common, find_hand_edits(common, theirs.final, reason), ours.final)
    known = sorted([*ours.edits, *theirs.edits], key=lambda edit: (edit.start, edit.end))
    both = Merged(merged.final, find_hand_edits(text, merged.final, reason, known))
    updater.store(
        outcome, Stored(None, None, None), ruled, ours if merged.conflicts else both, path
    )
    updater.ledger.delete(path)
    updater.apply([path])
    if merged.conflicts:
        leave_pending(updater.workspace, path, text, both)
        outcome.code = 1
        outcome.notes += notes_on(path, merged)
    else:
        outcome.notes.append(f"{path}: merged the hand edits of both branches. Run `git add`.")


def _side(updater: Updater, ruled: Ruled, stage: int) -> Merged | None:
    """One branch's hand edits, on what the rules give now."""
    workspace = updater.workspace
    name = f":{stage}:./patches/{ruled.path}{MANUAL_SUFFIX}"
    shown = subprocess.run(
        ["git", "cat-file", "blob", name], cwd=workspace.root, capture_output=True
    )
    if shown.returncode:
        return None
    diff = diffs.parse(ruled.path, shown.stdout)
    base = kept(workspace, diff.old_id)
    final, edits = diffs.apply(diff, base) if blob_id(base) == diff.old_id else (None, [])
    return rebuild(Stored(ruled.upstream, base, final, edits, manual=diff), ruled.source)
