"""`porter branches`: every hand edit and known failure, against every branch."""

import hashlib
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec

from porter.branches import entries, hand_edits
from porter.branches.branch import ReleaseBranch
from porter.branches.selection import Selection
from porter.branches.states import Cell, Row
from porter.errors import PorterError
from porter.patching.edits import blob_id
from porter.porting.rule_cache import fingerprint
from porter.workspace.files import read, write_atomic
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
    store = workspace.at(workspace.private, "branches.json")
    cache: dict[str, tuple[str, list[Row]]] = {}
    with suppress(msgspec.DecodeError):
        cache = msgspec.json.decode(read(store) or b"", type=dict[str, tuple[str, list[Row]]])
    code = [
        fingerprint(),
        *(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py"))),
    ]
    salt = hashlib.sha1(b"".join(code)).digest()
    keys = {path: _key(salt, branches, path) for path in paths}
    stale = [path for path in paths if cache.get(path, ("",))[0] != keys[path]]
    files = {branch.name: branch.files(stale) for branch in branches}
    jobs = [(path, {name: own[path] for name, own in files.items()}) for path in stale]
    results = on_every_core(hand_edits.rows, jobs, "comparing")
    for (path, by_branch), rows in zip(jobs, results, strict=True):
        unreadable = {n: file.unknown for n, file in by_branch.items() if file.unknown}
        if unreadable and not rows:  # the only manual diff is damaged
            cells = {name: Cell("unknown", next(iter(unreadable.values()))) for name in by_branch}
            rows.append(Row("hand-edit", path, "", "", [], cells))
        cache[path] = keys[path], rows
    if stale:
        with suppress(OSError, UnicodeError):  # it can do without
            write_atomic(store, msgspec.json.encode(cache))
    return [row for path in paths for row in cache[path][1]]


def _key(salt: bytes, branches: list[ReleaseBranch], path: str) -> str:
    inputs: list[object] = [salt]
    for branch in branches:
        workspace, settings = branch.workspace, branch.settings
        names = (path + suffix for suffix in (RULE_SUFFIX, MANUAL_SUFFIX, CONFLICTS_SUFFIX))
        inputs += (blob_id(workspace.read(workspace.patches, name)) for name in names)
        inputs += (blob_id(workspace.read(workspace.upstream, workspace.twins.get(path, path))),)
        inputs += branch.name, branch.has_own_upstream, settings.options(path)
        inputs += settings.whole_tree, settings.selects(path)
    return hashlib.sha1(repr(inputs).encode()).hexdigest()
