"""Chooses the files for `regen`, and runs its steps in order."""

from collections.abc import Sequence

from porter.porting.branch_merge import merge_branches
from porter.porting.rule_cache import PORTABLE, run_rules
from porter.porting.status import Problem, survey
from porter.porting.updater import FileUpdate, updating
from porter.workspace.dependencies import with_dependencies
from porter.workspace.layout import Workspace
from porter.workspace.targets import resolve
from porter.workspace.tracked_files import tracked
from porter.workspace.upstream import require_synced


def chosen(workspace: Workspace, typed: Sequence[str], ported: set[str]) -> set[str]:
    """The files typed, where a folder, or nothing at all, stands for those `ported`."""
    if not typed:
        return ported
    known = workspace.portable_files | ported
    return {target.path for target in resolve(workspace, typed, known, ported)}


def drift(workspace: Workspace, typed: Sequence[str]) -> list[Problem]:
    with workspace.lock(shared=True):
        require_synced(workspace)
        paths = chosen(workspace, typed, tracked(workspace))
        portable = {p for p in paths if p.endswith(PORTABLE) or workspace.has_diffs(p)}
        portable |= paths & workspace.files_with_conflict_record
        problems = survey(workspace, run_rules(workspace, portable, remember=False))
        # A hunk that was not imported has never been in the diffs, so they lack nothing.
        return [each for each in problems if not (each.conflict and each.conflict.is_imported)]


def regenerate(workspace: Workspace, typed: Sequence[str], force: bool) -> list[FileUpdate]:
    with updating(workspace, force=force) as updater:
        ported = tracked(workspace, updater.ledger)
        paths = set(chosen(workspace, typed, ported))
        merged = merge_branches(updater, paths)
        failed = {update.path for update in merged if update.code}
        paths |= {update.path for update in merged if update.path.startswith("test/")}
        updates = updater.regen(paths - failed)
        # A new upstream may have brought new imports and data, and so may a wider selection.
        is_complete = workspace.settings.whole_tree
        written = [u.path for u in updates if u.written or not (is_complete or u.code)]
        unported = workspace.twins.keys() - workspace.stored_files
        seen = (ported - unported).union(paths, (update.path for update in updates))
        if written and not seen >= workspace.portable_files:
            updates += updater.apply(sorted(with_dependencies(workspace, written) - seen))
        if paths >= ported:
            updater.finish(merged + updates)
        return merged + updates
