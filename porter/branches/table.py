"""`porter branches`: every hand edit and known failure, against every branch."""

from collections.abc import Sequence
from contextlib import ExitStack

import msgspec

from porter.branches import entries, hand_edits
from porter.branches.branch import ReleaseBranch
from porter.branches.selection import Selection
from porter.branches.states import Cell, Row
from porter.errors import PorterError
from porter.patching.edits import blob_id
from porter.workspace.cache import Cache
from porter.workspace.git_history import History
from porter.workspace.layout import CONFLICTS_SUFFIX, MANUAL_SUFFIX, RULE_SUFFIX, Workspace
from porter.workspace.parallel import on_every_core
from porter.workspace.snapshot import COMMITTED, empty_snapshot
from porter.workspace.targets import Target


class BranchTable(msgspec.Struct):
    branches: dict[str, str]  # the commit of each
    rows: list[Row]
    notes: list[str]


def compare(workspace: Workspace, refs: Sequence[str], typed: Sequence[str]) -> BranchTable:
    """One ref alone is compared with HEAD."""
    history = History(workspace.root, "porter branches")
    names = list(dict.fromkeys(refs if len(refs) > 1 else ["HEAD", *refs]))
    if len(names) < 2:
        raise PorterError("there is nothing to compare. Name two different branches.")
    commits = {name: history.commit(name) for name in names}
    with ExitStack() as stack:
        snapshots = [
            stack.enter_context(empty_snapshot(workspace, history, c)) for c in commits.values()
        ]
        branches = list(map(ReleaseBranch, names, snapshots))
        edited = {path for branch in branches for path in branch.edited_files}
        chosen = Selection(workspace, typed, edited.union(*map(entries.files_named, branches)))
        for snapshot in snapshots:
            snapshot.fill(chosen.paths)
        rows = _edit_rows(workspace, branches, sorted(edited & chosen.paths))
        rows = [row for row in rows if chosen.takes(row.file, row.test)]
        rows += [
            row
            for row in entries.rows(branches)
            if any(chosen.takes_entry(Target(row.file, row.test), each) for each in branches)
        ]
    chosen.refuse_unused("these branches")
    notes = [cell.why for row in rows for cell in row.branches.values() if cell.state == "unknown"]
    if history.commit("HEAD") in commits.values() and history.git("status", "-s", "--", *COMMITTED):
        notes.append("The workspace has changes that are not committed. They are not in the table.")
    return BranchTable(commits, sorted(rows, key=lambda row: row.file), list(dict.fromkeys(notes)))


def _edit_rows(workspace: Workspace, branches: list[ReleaseBranch], paths: list[str]) -> list[Row]:
    """Merging takes most of the time, so each file's rows are kept until an input changes."""
    cache = Cache(workspace, "branches.cache")
    inputs = {path: [_inputs(branch, path) for branch in branches] for path in paths}
    found = {path: cache.find(path, inputs[path], list[Row]) for path in paths}
    stale = [path for path in paths if found[path] is None]
    files = {branch.name: branch.files(stale) for branch in branches}
    jobs = [(path, {name: own[path] for name, own in files.items()}) for path in stale]
    results = on_every_core(hand_edits.rows, jobs, "comparing")
    for (path, by_branch), rows in zip(jobs, results, strict=True):
        unreadable = {n: file.unknown for n, file in by_branch.items() if file.unknown}
        if unreadable and not rows:  # the only manual diff is damaged
            cells = {name: Cell("unknown", next(iter(unreadable.values()))) for name in by_branch}
            rows.append(Row("hand-edit", path, "", "", [], cells))
        found[path] = rows
        cache.put(path, inputs[path], rows)
    cache.save()
    return [row for rows in found.values() for row in rows or ()]


def _inputs(branch: ReleaseBranch, path: str) -> list[object]:
    workspace, settings = branch.workspace, branch.settings
    names = (path + suffix for suffix in (RULE_SUFFIX, MANUAL_SUFFIX, CONFLICTS_SUFFIX))
    texts = [workspace.read(workspace.patches, name) for name in names]
    texts.append(workspace.read(workspace.upstream, workspace.twins.get(path, path)))
    chosen = settings.options(path), settings.whole_tree, settings.selects(path)
    return [branch.name, branch.has_own_upstream, *chosen, *map(blob_id, texts)]
