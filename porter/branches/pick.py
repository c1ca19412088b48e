"""`porter pick`: brings hand edits and known failures over from another commit."""

import re
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from porter.analysis.lazy_source import UNREADABLE, LazySource
from porter.analysis.mentions import mentions, whole_words
from porter.analysis.scopes import binds
from porter.branches import entries
from porter.branches.branch import BranchFile, ReleaseBranch
from porter.branches.hand_edits import StoredEdit, edits_of, states
from porter.branches.pick_entries import plan_failures, plan_moves, store_failures, store_moves
from porter.branches.picking import Picking
from porter.branches.selection import Selection
from porter.checks.edits.edited_file import surplus
from porter.errors import PorterError
from porter.importing.import_patches import import_parts
from porter.importing.patch_files import ManualDiffPart, Part, PatchReport
from porter.patching import diffs
from porter.patching.edits import Edit, blob_id, splice
from porter.patching.line_map import LineMap
from porter.patching.merge import Merged
from porter.plural import counted
from porter.porting.rule_cache import run_rules_on
from porter.porting.updater import FileUpdate, describe, updating
from porter.syntax.outline import lines_of
from porter.syntax.test_ids import leaf
from porter.workspace.conflict_record import open_conflicts
from porter.workspace.git_history import History
from porter.workspace.layout import MANUAL_SUFFIX, Workspace
from porter.workspace.snapshot import empty_snapshot
from porter.workspace.stored_diffs import load, shown

_NAME = re.compile(rb"[A-Za-z_]\w*")


def pick(
    workspace: Workspace, ref: str, typed: Sequence[str], *, as_commit: bool
) -> list[FileUpdate]:
    """With `as_commit`, only what that commit or that range changed, removals included."""
    history = History(workspace.root, "porter pick")
    start, _, end = ref.rpartition("..") if as_commit else ("", "", ref)
    with updating(workspace) as updater, ExitStack() as stack:
        commits = {end: history.commit(end)}
        if as_commit:
            commits[start or f"{end}^"] = history.commit(start or f"{end}^")
        snapshots = [
            stack.enter_context(empty_snapshot(workspace, history, c)) for c in commits.values()
        ]
        source, *earlier = map(ReleaseBranch, commits, snapshots)
        edited = source.edited_files.union(*(each.edited_files for each in earlier))
        named = entries.files_named(source).union(*map(entries.files_named, earlier))
        chosen = Selection(workspace, typed, edited | named | source.files_with_conflict_record)
        if earlier:
            after, before = (snapshot.committed for snapshot in snapshots)
            names = {path: f"patches/{path}{MANUAL_SUFFIX}" for path in edited}
            edited = {path for path, name in names.items() if after.get(name) != before.get(name)}
        with_record = chosen.paths & source.files_with_conflict_record
        for snapshot in snapshots:
            snapshot.fill(chosen.paths & (edited | named) | with_record)
        picking = Picking(updater, source, earlier[0] if earlier else None, chosen)
        edits = _EditPicker(picking)
        # All is planned first, so that a mistyped name changes nothing.
        edits.plan(sorted(edited & chosen.paths))
        failures, moves = plan_failures(picking), plan_moves(picking)
        for path in sorted(with_record):
            _say_unresolved(picking, path)
        chosen.refuse_unused(f"the change in `{ref}`" if as_commit else f"`{ref}`")
        edits.store()
        store_failures(picking, *failures)
        store_moves(picking, *moves)
        return picking.finish()


def _say_unresolved(picking: Picking, path: str) -> None:
    """An edit that is a conflict on the other branch is in none of its diffs."""
    older = open_conflicts(picking.earlier.workspace, path) if picking.earlier else []
    for each in surplus(open_conflicts(picking.source.workspace, path), older, lambda c: c.key):
        if not each.is_imported and picking.chosen.takes(path, each.test):
            note = f"not brought over, because it is a conflict there: {each.description}"
            picking.say(path, note, code=1)


class _EditPicker:
    def __init__(self, picking: Picking) -> None:
        self.picking, self.updater, self.updates = picking, picking.updater, picking.updates
        self.source, self.earlier, self.here = picking.source, picking.earlier, picking.here
        self.to_remove: dict[str, list[StoredEdit]] = {}
        self.to_add: dict[str, tuple[BranchFile, list[StoredEdit]]] = {}

    def plan(self, paths: list[str]) -> None:
        theirs, ours = self.source.files(paths), self.here.files(paths)
        befores = self.earlier.files(paths) if self.earlier else {}
        for path in paths:
            file, before = theirs[path], befores.get(path)
            for side in filter(None, (file, before)):
                if side.unknown and not side.stored.manual and side.stored.upstream is None:
                    raise PorterError(side.unknown)
            now, old = edits_of(file), edits_of(before) if before else []
            added = self._chosen(path, surplus(now, old, lambda each: each.content))
            gone = self._chosen(path, surplus(old, now, lambda each: each.content))
            if before and gone:
                self._plan_removal(path, gone, before, file, ours[path])
            if added:
                self.to_add[path] = file, added

    def _chosen(self, path: str, edits: list[StoredEdit]) -> list[StoredEdit]:
        return [each for each in edits if self.picking.chosen.takes(path, each.edit.test)]

    def _plan_removal(
        self,
        path: str,
        gone: list[StoredEdit],
        before: BranchFile,
        after: BranchFile,
        ours: BranchFile,
    ) -> None:
        # An edit that went because that branch's upstream changed may still be needed here.
        after_commit = dict(zip(edits_of(before), states(before, after), strict=True))
        here = dict(zip(edits_of(before), states(before, ours), strict=True))
        own = {each.content: each for each in edits_of(ours)}
        moved_on = before.stored.ruled != after.stored.ruled
        for each in (each for each in gone if here[each].state == "there"):
            if moved_on and after_commit[each].state != "missing":
                self.picking.say(
                    path,
                    f"kept {describe(each.edit)}: upstream or the rules changed there",
                )
            elif each.content in own:
                self.to_remove.setdefault(path, []).append(own.pop(each.content))
            else:
                note = f"{describe(each.edit)} is different here. Take it out by hand."
                self.picking.say(path, note, code=1)

    def store(self) -> None:
        for path, edits in self.to_remove.items():
            with self.updater.attempt(path, self.updates) as update:
                self._remove(update, edits)
        self._add()

    def _remove(self, update: FileUpdate, leaving: list[StoredEdit]) -> None:
        workspace, path = self.updater.workspace, update.path
        stored, ruled = load(workspace, path), run_rules_on(workspace, path)
        if not ruled.gives(stored.ruled):
            raise PorterError(f"the diffs of {path} are stale. Run `porter regen {shown(path)}`.")
        self.updater.check_overwrite(update, path, blob_id(stored.final))
        places = {(each.edit.start, each.edit.end) for each in leaving}
        kept = [edit for edit in stored.edits if (edit.start, edit.end) not in places]
        final = b"".join(splice(lines_of(stored.ruled), kept))
        self.updater.store(update, stored, ruled, Merged(final, kept) if kept else None)
        update.notes += [f"{path}: removed {describe(each.edit)}" for each in leaving]
        self.updates += self.updater.apply([path])

    def _add(self) -> None:
        parts: list[Part] = []
        picked = {}
        for path, ours in self.here.files(self.to_add).items():
            theirs, added = self.to_add[path]
            cells = dict(zip(edits_of(theirs), states(theirs, ours), strict=True))
            wanted = [
                each
                for each in added
                if cells[each].state == "conflict"
                or self.picking.is_wanted(path, describe(each.edit), cells[each])
            ]
            if wanted:
                others = [
                    each for each, cell in cells.items() if cell.state in ("missing", "conflict")
                ]
                wanted += self._needed_by(path, wanted, others, ours, theirs)
                name = f"{self.source.name}:patches/{path}{MANUAL_SUFFIX}"
                parts.append(_as_part(name, path, theirs, wanted))
                picked[path] = wanted
        reports = {part.name: PatchReport(part.name) for part in parts}
        if parts:
            self.updates += import_parts(self.updater, reports, parts, move_to_npu=False)
        for part in parts:
            self._report(reports[part.name], part.path, picked[part.path])

    def _needed_by(
        self,
        path: str,
        wanted: list[StoredEdit],
        others: list[StoredEdit],
        ours: BranchFile,
        theirs: BranchFile,
    ) -> list[StoredEdit]:
        """The edits outside tests that define a name which the wanted ones use."""
        known = set(_NAME.findall(ours.stored.final or b""))
        found, todo = [], list(wanted)
        spare = [e for e in others if e not in wanted and not leaf(e.edit.test).startswith("test")]
        while todo:
            lacking = set(_NAME.findall(b"".join(todo.pop().edit.lines))) - known
            defining = _defining(lacking, theirs) if spare else set()
            for each in [e for e in spare if e.edit in defining]:
                self.picking.say(
                    path, f"{describe(each.edit)} comes too: it defines a name that is used"
                )
                spare.remove(each)
                found.append(each)
                todo.append(each)
        return found

    def _report(self, report: PatchReport, path: str, wanted: list[StoredEdit]) -> None:
        if report.refusal:
            self.picking.say(
                path, f"nothing was brought over: {report.refusal.cause}.", report.refusal.code
            )
        elif report.conflicts:
            for note in report.notes:
                self.picking.say(path, re.sub(r"^line \d+: ", "", note), code=1)
            self.picking.say(
                path,
                f"{counted(report.conflicts, 'conflict')} on record; the rest was brought over. "
                f"Resolve the markers in generated/{path} and run `porter save`, or run "
                f"`porter resolve {shown(path)} --upstream --reason TEXT`.",
                code=1,
            )
        else:
            for note in dict.fromkeys(f"brought over {describe(each.edit)}" for each in wanted):
                self.picking.say(path, note)


def _defining(names: set[bytes], file: BranchFile) -> set[Edit]:
    """The hand edits that define one of these names."""
    with suppress(*UNREADABLE):
        source, lines = LazySource(file.stored.final or b""), LineMap(None, file.stored.edits)
        found = mentions(source, whole_words({name.decode() for name in names}, source.code))
        rows = (source.line(each.start) - 1 for each in found if binds(each.path[-1]))
        return {lines.edits[index] for index in map(lines.adding, rows) if index is not None}
    return set()


def _as_part(name: str, path: str, file: BranchFile, wanted: list[StoredEdit]) -> ManualDiffPart:
    """The chosen edits, as if they were all that the other branch has in this file."""
    stored = file.stored
    edits = sorted((each.edit for each in wanted), key=lambda e: (e.start, e.end))
    assert stored.manual
    diff = stored.manual
    if len(edits) < len(diff.edits):
        if stored.ruled is None:
            raise PorterError(f"only all the hand edits of {path} can be picked: {file.unknown}")
        final = b"".join(splice(lines_of(stored.ruled), edits))
        diff = diffs.parse(path, diffs.render(path, stored.ruled, final, edits))
    has_preamble = b"import npu_support" in (stored.ruled or b"")
    return ManualDiffPart(name, path, diff, stored.ruled, has_preamble, is_picked=True)
