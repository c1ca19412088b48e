"""Stores the edits made in `generated/` as manual diffs."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NoReturn

from porter.errors import PorterError
from porter.patching import diffs
from porter.patching.conflicts import marker_lines
from porter.patching.edits import blob_id
from porter.patching.hand_edits import find_hand_edits
from porter.patching.merge import Merged, carry, syntax_error
from porter.plural import counted
from porter.porting.import_markers import ShownConflicts, with_import_markers
from porter.porting.pending_edits import clear_pending, pending_edits
from porter.porting.reapply_edits import rebuild
from porter.porting.regen import chosen
from porter.porting.rule_cache import RulesOutput, run_rules_on
from porter.porting.status import tracked, untracked
from porter.porting.updater import FileUpdate, Unsaved, Updater, notes_on
from porter.workspace import stored_diffs as storage
from porter.workspace.ledger import Record, back_up, is_blob, keep, kept
from porter.workspace.stored_diffs import StoredFile, shown

BOM = b"\xef\xbb\xbf"


def save_targets(updater: Updater, typed: Sequence[str], reason: str) -> list[FileUpdate]:
    """Save the files typed. A folder, or nothing at all, stands for those with edits."""
    workspace, ledger = updater.workspace, updater.ledger
    ported = tracked(workspace, ledger)
    edited = untracked(workspace, ported) | set(filter(ledger.in_conflict, ported))
    typed_files = chosen(workspace, typed, ported | edited)
    for path in (typed_files & workspace.generated_files) - edited:
        record = ledger.records.get(path)
        with suppress(PorterError):
            if record and blob_id(workspace.read(workspace.generated, path)) == record.written:
                continue
        edited.add(path)
    return save(updater, edited & typed_files, reason)


def save(updater: Updater, paths: Iterable[str], reason: str) -> list[FileUpdate]:
    updates: list[FileUpdate] = []
    for path in sorted(paths):
        with updater.attempt(path, updates) as update:
            _Save(updater, update, reason).run()
    return updates


def conform(edited: bytes, original: bytes | None) -> bytes:
    """Undo what an editor did to the whole file: line ends, and a byte order mark."""
    if not original or b"\0" in original:
        return edited
    edited = (BOM if original.startswith(BOM) else b"") + edited.removeprefix(BOM)
    crlf = original.count(b"\r\n")
    if crlf not in (0, original.count(b"\n")):
        return edited
    plain = edited.replace(b"\r\n", b"\n")
    return plain.replace(b"\n", b"\r\n") if crlf else plain


class _Save:
    def __init__(self, updater: Updater, update: FileUpdate, reason: str) -> None:
        self.updater, self.workspace, self.ledger = updater, updater.workspace, updater.ledger
        self.update, self.path, self.reason = update, update.path, reason
        self.found = self.workspace.read(self.workspace.generated, self.path)
        self.record = self.ledger.records.get(self.path)
        self.source = self.path  # where its diffs are stored
        self.rules: RulesOutput | None = None  # set if the generated diff must be stored anew too

    def run(self) -> None:
        path = self.path
        stored, ruled, current = self._current()
        if self.rules and ruled is None and not (self.found or b"").strip():
            self.updater.store(self.update, stored, self.rules, None, self.source)
            self.ledger.delete(path)
            self.update.notes.append(f"{path}: removed, with its hand edits")
            return
        if self.found is None:
            raise PorterError(f"generated/{path} does not exist. Run `porter apply {shown(path)}`.")
        base = self._base(current)
        edited = conform(self.found, base)
        imported = ShownConflicts(self.workspace, path, self.record)
        as_saved, edited = edited, imported.without_markers(edited)
        base = base and imported.without_markers(base)
        self._refuse_broken(edited, ruled)
        known = pending_edits(self.workspace, path, ruled) or (current.edits if current else ())
        if current and base != current.final:
            self.update.notes.append(f"generated/{path} was older than its diffs; merging")
            if merged := self._carry_resolution(stored, edited, ruled):
                known = merged.edits
            else:
                unsaved = find_hand_edits(base, edited, self.reason)
                merged = carry(base or b"", unsaved, current.final)
            if merged.conflicts or marker_lines(merged.final, ruled):
                self._show_conflicts(stored, current, merged)
            edited = merged.final
            self._refuse_broken(edited, ruled)
        edits = find_hand_edits(ruled, edited, self.reason, known)
        if self.rules:
            self.updater.store(self.update, stored, self.rules, Merged(edited, edits), self.source)
        elif edited != stored.final:
            if ruled is not None:
                keep(self.workspace, ruled)
            manual = diffs.render(path, ruled, edited, edits)
            self.update.diffs_changed = storage.store(self.workspace, path, None, manual)
        if closed := imported.close_resolved(as_saved, self.reason):
            self.update.notes.append(f"{path}: closed {counted(closed, 'conflict')} of the import")
        edited = with_import_markers(self.workspace, path, edited)
        keep(self.workspace, edited)
        self.ledger.write(path, edited, self.found, Record(blob_id(edited)))
        clear_pending(self.workspace, path)
        if self.update.diffs_changed:
            what = counted(len(edits), "hand edit")
            self.update.notes.append(f"{path}: saved, {'new file' if ruled is None else what}")

    def _current(self) -> tuple[StoredFile, bytes | None, Merged | None]:
        """The stored diffs, the text that hand edits go on, and that text with the stored ones."""
        workspace, path = self.workspace, self.path
        conflict = self.ledger.in_conflict(path)
        if conflict:
            self.source = self.updater.renames.get(path, path)
        stored = storage.read_stored(workspace, self.source)
        if stored.final is not None and not conflict and not self._unported(stored):
            return stored, stored.ruled, Merged(stored.final, stored.edits)
        if not workspace.has_diffs(self.source) and path not in workspace.portable_files:
            # New, or upstream moved or deleted it: `regen` finds out which once this is stored.
            old = self.record and not conflict and kept(workspace, self.record.written)
            return (stored, old, Merged(old, ())) if old else (stored, None, None)
        rules = self.rules = self.update.ruled = run_rules_on(workspace, path)
        return stored, rules.source, rebuild(stored, rules.source)

    def _unported(self, stored: StoredFile) -> bool:
        """Whether the rules' work on this file is in no diff, and would pass for hand edits."""
        written = self.record and self.record.written
        return not self.workspace.has_diffs(self.path) and written != blob_id(stored.final)

    def _base(self, current: Merged | None) -> bytes | None:
        """The text that the edits in `generated/` were made on."""
        if current is None or self.found == current.final:
            return current.final if current else None
        if self.record:
            base = is_blob(current.final, self.record.written)
            base = kept(self.workspace, self.record.written) if base is None else base
            if base is not None:
                return base
        raise Unsaved(
            f"porter has no record of what generated/{self.path} was made from, so saving it could "
            f"undo newer work. Run `porter apply --force {shown(self.path)}`, which keeps a copy, "
            "and make the edits again."
        )

    def _carry_resolution(
        self, stored: StoredFile, edited: bytes, ruled: bytes | None
    ) -> Merged | None:
        """A conflict was resolved, and then the text under it changed again."""
        conflict = self.record.conflict if self.record else None
        if not (conflict and stored.manual and stored.manual.new_id == conflict.hand_edited):
            return None
        then = kept(self.workspace, conflict.ruled)
        if then is None or ruled is None:
            return None
        shown_then = rebuild(stored, then)
        known = shown_then.edits if shown_then else ()
        return carry(then, find_hand_edits(then, edited, self.reason, known), ruled)

    def _show_conflicts(self, stored: StoredFile, current: Merged, merged: Merged) -> NoReturn:
        copy = back_up(self.workspace, f"generated/{self.path}", self.found or b"")
        # Recorded as `current`, so that the unsaved edits in it still count as unsaved.
        record = self.updater.record(self.update, stored, current, blob_id(current.final))
        self.ledger.write(self.path, merged.final, self.found, record)
        self.update.notes += notes_on(self.path, merged if merged.conflicts else current)
        raise Unsaved(f"Nothing was saved. Your version of the file is kept in {copy}.")

    def _refuse_broken(self, edited: bytes, ruled: bytes | None) -> None:
        again = f"then run `porter save {shown(self.path)} --reason TEXT` again"
        if markers := marker_lines(edited, ruled):
            raise Unsaved(
                f"generated/{self.path}:{markers[0]}: conflict markers. Resolve them, {again}."
            )
        # Upstream may use syntax that is newer than this Python.
        error = self.path.endswith(".py") and syntax_error(edited)
        if error and not (ruled and syntax_error(ruled)):
            raise PorterError(f"generated/{self.path} does not compile: {error}. Fix it, {again}.")
