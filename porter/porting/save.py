"""Stores the edits made in `generated/` as manual diffs."""

from codecs import BOM_UTF8
from collections.abc import Mapping, Sequence
from contextlib import suppress

from porter.errors import PorterError
from porter.patching import diffs
from porter.patching.conflicts import marker_lines
from porter.patching.edits import blob_id
from porter.patching.hand_edits import find_hand_edits
from porter.patching.merge import Merged, carry
from porter.plural import counted
from porter.porting.conflict_markers import ShownConflicts, closed, with_markers
from porter.porting.conflict_places import entries_for
from porter.porting.reapply_edits import rebuild
from porter.porting.regen import chosen
from porter.porting.rule_cache import RulesOutput, run_rules_on
from porter.porting.updater import FileUpdate, Unsaved, Updater
from porter.syntax.compile_errors import syntax_error
from porter.workspace import stored_diffs as storage
from porter.workspace.conflict_record import RecordedConflict, add_conflicts
from porter.workspace.ledger import Record, is_blob, keep, kept
from porter.workspace.stored_diffs import StoredFile, shown
from porter.workspace.tracked_files import tracked, untracked


def save_targets(updater: Updater, typed: Sequence[str], reason: str) -> list[FileUpdate]:
    """Save the files typed. A folder, or nothing at all, stands for those with edits."""
    workspace, ledger = updater.workspace, updater.ledger
    ported = tracked(workspace, ledger)
    # Deleting a file that holds only conflicts resolves them.
    only_conflicts = workspace.files_with_conflict_record & ledger.records.keys()
    only_conflicts -= workspace.portable_files | workspace.stored_files
    edited = untracked(workspace, ported) | (only_conflicts - workspace.generated_files)
    typed_files = chosen(workspace, typed, ported | edited)
    for path in (typed_files & workspace.generated_files) - edited:
        record = ledger.records.get(path)
        with suppress(PorterError):
            if record and blob_id(workspace.read(workspace.generated, path)) == record.written:
                continue
        edited.add(path)
    updates: list[FileUpdate] = []
    for path in sorted(edited & typed_files):
        with updater.attempt(path, updates) as update:
            FileSaver(updater, update, reason).run({})
    return updates


def conform(edited: bytes, original: bytes | None) -> bytes:
    """Undo what an editor did to the whole file: line ends, and a byte order mark."""
    if not original or b"\0" in original:
        return edited
    edited = (BOM_UTF8 if original.startswith(BOM_UTF8) else b"") + edited.removeprefix(BOM_UTF8)
    crlf = original.count(b"\r\n")
    if crlf not in (0, original.count(b"\n")):
        return edited
    plain = edited.replace(b"\r\n", b"\n")
    return plain.replace(b"\n", b"\r\n") if crlf else plain


class FileSaver:
    def __init__(self, updater: Updater, update: FileUpdate, reason: str) -> None:
        self.updater, self.workspace, self.ledger = updater, updater.workspace, updater.ledger
        self.update, self.path, self.reason = update, update.path, reason
        self.found = self.workspace.read(self.workspace.generated, self.path)
        self.record = self.ledger.records.get(self.path)
        self.markers = ShownConflicts(self.workspace, self.path, self.record)
        self.rules: RulesOutput | None = None  # set if the generated diff must be stored anew too

    def run(self, decided: Mapping[RecordedConflict, RecordedConflict]) -> None:
        """`decided` has the closed entry for each conflict in which `resolve` took a side."""
        path, markers = self.path, self.markers
        stored, ruled, current = self._current()
        base = self._base(current)
        as_saved = conform(self.found or b"", base)
        edited = markers.without_markers(as_saved)
        may_go = ruled is None and (self.rules is not None or bool(markers.blocks))
        if may_go and not edited.strip():
            self.update.diffs_changed = storage.store(self.workspace, path, b"", b"")
            self.update.notes.append(f"{path}: removed, with its hand edits")
            final, conflicts = None, list[RecordedConflict]()
        elif self.found is None:
            raise PorterError(f"generated/{path} does not exist. Run `porter apply {shown(path)}`.")
        else:
            final, conflicts = self._merge(base, edited, current, ruled)
            edits = find_hand_edits(ruled, final, self.reason, current.edits if current else ())
            edits = markers.with_reasons(edits, as_saved, self.reason)
            add_conflicts(self.workspace, path, conflicts)
            self._store(stored, ruled, Merged(final, edits))
        # Only now, so that a kill can never close a conflict whose edit is not stored.
        resolved = markers.resolved_in(as_saved)
        closing = {each: decided.get(each) or closed(each, self.reason) for each in resolved}
        markers.update_record(as_saved, closing)
        if count := len(closing.keys() - decided.keys()):
            self.update.notes.append(f"{path}: closed {counted(count, 'conflict')}")
        self._write(final)
        self.update.add_conflicts(conflicts)

    def _merge(
        self, base: bytes | None, edited: bytes, current: Merged | None, ruled: bytes | None
    ) -> tuple[bytes, list[RecordedConflict]]:
        """The file with both the stored edits and the new ones, and those that do not fit."""
        self._refuse_broken(edited, ruled)
        if current is None:
            return edited, []
        conflicts = entries_for(self.path, current)
        if base == current.final:
            return edited, conflicts
        self.update.notes.append(f"generated/{self.path} was older than its diffs; merging")
        merged = carry(base or b"", find_hand_edits(base, edited, self.reason), current.final)
        self._refuse_broken(merged.final, ruled)
        return merged.final, conflicts + entries_for(self.path, merged)

    def _store(self, stored: StoredFile, ruled: bytes | None, merged: Merged) -> None:
        update, path = self.update, self.path
        if self.rules:
            self.updater.store(update, stored, self.rules, merged)
        elif merged.final != stored.final:
            if ruled is not None:
                keep(self.workspace, ruled)
            manual = diffs.render(path, ruled, merged.final, merged.edits)
            update.diffs_changed = storage.store(self.workspace, path, None, manual)
        if update.diffs_changed:
            what = "new file" if ruled is None else counted(len(merged.edits), "hand edit")
            update.notes.append(f"{path}: saved, {what}")

    def _write(self, final: bytes | None) -> None:
        text = with_markers(self.workspace, self.path, final)
        if text is None:
            self.ledger.delete(self.path)
        else:
            keep(self.workspace, text)
            self.ledger.write(self.path, text, self.found, Record(blob_id(text)))

    def _current(self) -> tuple[StoredFile, bytes | None, Merged | None]:
        """The stored diffs, the text that hand edits go on, and that text with the stored ones."""
        workspace, path = self.workspace, self.path
        stored = storage.read_stored(workspace, path)
        if stored.final is not None and not self._unported(stored):
            return stored, stored.ruled, Merged(stored.final, stored.edits)
        if not workspace.has_diffs(path) and path not in workspace.portable_files:
            # New, or upstream moved or deleted it: `regen` finds out which once this is stored.
            old = self.record and kept(workspace, self.record.written)
            old = old and self.markers.without_markers(old)
            return (stored, old, Merged(old, ())) if old else (stored, None, None)
        rules = self.rules = self.update.ruled = run_rules_on(workspace, path)
        return stored, rules.source, rebuild(stored, rules.source)

    def _unported(self, stored: StoredFile) -> bool:
        """Whether the rules' work on this file is in no diff, and would pass for hand edits."""
        written = self.record and self.record.written
        return not self.workspace.has_diffs(self.path) and written != blob_id(stored.final)

    def _base(self, current: Merged | None) -> bytes | None:
        """The text that the edits in `generated/` were made on."""
        if current is None or self.found in (None, current.final):
            return current.final if current else None
        if self.record:
            base = is_blob(current.final, self.record.written)
            base = kept(self.workspace, self.record.written) if base is None else base
            base = base and self.markers.without_markers(base)
            if base is not None and not marker_lines(base, current.final):
                return base
        raise Unsaved(
            f"porter has no record of what generated/{self.path} was made from, so saving it could "
            f"undo newer work. Run `porter regen --force {shown(self.path)}`, which keeps a copy, "
            "and make the edits again."
        )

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
