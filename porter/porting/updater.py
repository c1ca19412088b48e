"""Brings the diffs and `generated/` up to date, one file at a time."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property

from msgspec import Struct, field

from porter import __version__
from porter.errors import PorterError
from porter.patching import diffs
from porter.patching.edits import Edit, blob_id
from porter.patching.merge import Merged
from porter.porting.conflict_markers import with_markers
from porter.porting.conflict_places import entries_for
from porter.porting.plain_copies import copying_plain_files
from porter.porting.reapply_edits import rebuild
from porter.porting.renamed_files import find_renames
from porter.porting.rule_cache import RulesOutput, read_stored_with, run_rules
from porter.porting.unchanged_files import UnchangedFiles
from porter.workspace import git_attributes
from porter.workspace import stored_diffs as storage
from porter.workspace.conflict_record import (
    RecordedConflict,
    add_conflicts,
    load_conflicts,
    open_conflicts,
    store_conflicts,
)
from porter.workspace.layout import MANUAL_SUFFIX, RULE_SUFFIX, Workspace
from porter.workspace.ledger import Ledger, Record, back_up, forget_bases, keep
from porter.workspace.stored_diffs import Stale, StoredFile, shown
from porter.workspace.upstream import require_synced


class FileUpdate(Struct):
    """What a command did to one file, and what it has to say about it."""

    path: str
    code: int = 0  # the exit code that it asks for
    notes: list[str] = field(default_factory=list)
    diffs_changed: bool = False
    written: bool = False
    ruled: RulesOutput | None = None  # if the rules were run

    def add_conflicts(self, conflicts: Sequence[RecordedConflict]) -> None:
        if conflicts:
            self.code = max(self.code, 1)
            self.notes += [f"{self.path}: conflict: {each.description}" for each in conflicts]
            self.notes.append(
                f"Resolve the markers in generated/{self.path}, then run `porter save "
                f"{shown(self.path)} --reason TEXT`. Or take one side with `porter resolve`."
            )


def describe(edit: Edit) -> str:
    return f"the edit {f'in {edit.test}' if edit.test else 'at module level'} ({edit.reason})"


@contextmanager
def updating(
    workspace: Workspace, *, force: bool = False, migrate: bool = True
) -> Iterator["Updater"]:
    """Lock the workspace for writing. `apply` does not migrate, so that a clone stays clean."""
    with workspace.lock():
        require_synced(workspace)
        if migrate:
            git_attributes.remove_union_merge(workspace.root)
        with Ledger(workspace).writing() as ledger:
            yield Updater(workspace, ledger, force)


class Updater:
    def __init__(self, workspace: Workspace, ledger: Ledger, force: bool) -> None:
        self.workspace, self.ledger, self.force = workspace, ledger, force

    @cached_property
    def renames(self) -> dict[str, str]:
        return find_renames(self.workspace)

    def apply(self, paths: Iterable[str]) -> list[FileUpdate]:
        """Write each file from its stored diffs, or port it if it has none."""
        workspace, wanted = self.workspace, set(paths)
        updates: list[FileUpdate] = []
        with copying_plain_files(workspace, wanted) as copied:
            for path in sorted(wanted & workspace.stored_files):
                with self.attempt(path, updates) as update:
                    stored = storage.load(workspace, path)
                    self._write(update, stored, stored.final or b"")
            for path, id in copied().items():
                self.ledger.records[path] = Record(id)
                updates.append(FileUpdate(path, written=True))
        rest = wanted.difference(update.path for update in updates)
        listed = UnchangedFiles(workspace).results(rest)
        return updates + self._update(run_rules(workspace, rest - listed.keys()) | listed, {})

    def regen(self, paths: Iterable[str]) -> list[FileUpdate]:
        """Run the rules on each file, carry its hand edits over, and write it."""
        wanted = set(paths)
        moves = {new: old for new, old in self.renames.items() if new in wanted or old in wanted}
        wanted = wanted.union(moves).difference(moves.values())
        updates = self._update(run_rules(self.workspace, wanted), moves)
        for update in updates:
            with suppress(PorterError):  # a damaged record has been reported
                conflicts = open_conflicts(self.workspace, update.path)
                update.add_conflicts([each for each in conflicts if not each.is_imported])
        return updates

    def _update(
        self, results: dict[str, RulesOutput | PorterError], old_names: dict[str, str]
    ) -> list[FileUpdate]:
        updates: list[FileUpdate] = []
        for path, ruled in sorted(results.items()):
            with self.attempt(path, updates) as update:
                if isinstance(ruled, PorterError):
                    raise ruled
                self._regen(update, ruled, old_names.get(path, path))
        return updates

    @contextmanager
    def attempt(self, path: str, updates: list[FileUpdate]) -> Iterator[FileUpdate]:
        """One bad file does not stop the others."""
        updates.append(update := FileUpdate(path))
        try:
            yield update
        except (PorterError, OSError) as error:
            update.code = 1 if isinstance(error, Stale | Unsaved) else 2
            update.notes.append(str(error))

    def _regen(self, update: FileUpdate, ruled: RulesOutput, source: str) -> None:
        workspace, path = self.workspace, update.path
        update.ruled = ruled
        stored = read_stored_with(workspace, source, ruled)
        if source == path and stored.current and ruled.gives(stored.ruled):
            try:
                self._write(update, stored, stored.final)
            except Unsaved:
                if not self._tolerates_edits(path, stored):
                    raise
            return
        merged = rebuild(stored, ruled.source)
        if source != path:
            self.check_overwrite(update, source, stored.final_id)
            update.notes.append(f"{source} is now {path}; its hand edits go with it")
        final = final_text(ruled, merged)
        self._refuse_unsaved(path, blob_id(final), stored.final_id)
        if merged:
            update.notes += notes_on(path, merged)
            add_conflicts(workspace, path, entries_for(path, merged))
        self.store(update, stored, ruled, merged)
        if source != path:
            add_conflicts(workspace, path, load_conflicts(workspace, source))
            store_conflicts(workspace, source, [])
            storage.store(workspace, source, b"", b"")
            self.ledger.delete(source)
        self._write(update, stored, final)

    def _tolerates_edits(self, path: str, stored: StoredFile) -> bool:
        """Unsaved edits are no problem in a file that is otherwise up to date."""
        record = self.ledger.records.get(path)
        return not self.force and (record is None or record == Record(blob_id(stored.final)))

    def store(
        self, update: FileUpdate, old: StoredFile, ruled: RulesOutput, merged: Merged | None
    ) -> None:
        """Replace a file's diffs.

        Put the conflicts on record first, so that a kill never leaves an edit in neither place.
        """
        workspace, path = self.workspace, update.path
        storage.keep_base(workspace, old)
        manual = b""
        if merged and final_text(ruled, merged) != ruled.source:
            manual = diffs.render(path, ruled.source, merged.final, merged.edits)
            if ruled.source is not None:
                keep(workspace, ruled.source)
        update.diffs_changed = storage.store(workspace, path, ruled.diff, manual)

    def check_overwrite(self, update: FileUpdate, path: str, *harmless: str) -> bytes | None:
        """Make sure that replacing a file in `generated/` loses nothing, and return its content.

        `harmless` has the blob ids of contents that can be made again.
        """
        found, is_unsaved = self._refuse_unsaved(path, *harmless)
        if is_unsaved:
            copy = back_up(self.workspace, f"generated/{path}", found or b"")
            update.notes.append(f"the unsaved edits of generated/{path} are kept in {copy}")
        return found

    def _refuse_unsaved(self, path: str, *harmless: str) -> tuple[bytes | None, bool]:
        """The file's content, and whether it has unsaved edits that --force is to replace."""
        found = self.workspace.read(self.workspace.generated, path)
        is_unsaved = all(self.ledger.unsaved(path, found, id) for id in harmless)
        if is_unsaved and not self.force:
            raise Unsaved(
                f"generated/{path} has unsaved edits, so it was left as it is. Run "
                f"`porter save {shown(path)} --reason TEXT`, or add --force to replace them "
                "and keep a copy."
            )
        return found, is_unsaved

    def _write(self, update: FileUpdate, old: StoredFile, final: bytes | None) -> None:
        workspace, path = self.workspace, update.path
        text = with_markers(workspace, path, final)
        old_id = old.final_id
        text_id = old_id if old.final is text else blob_id(text)
        found = self.check_overwrite(update, path, *{text_id, old_id})
        update.written = found != text
        if text is None:
            self.ledger.delete(path)
            if found is not None or update.diffs_changed:
                update.notes.append(f"{path} is no longer upstream, and was removed")
            return
        record = Record(text_id)
        if text != old.upstream and self.ledger.records.get(path) != record:
            # `save` needs these if the diffs change while the user edits the file.
            keep(workspace, text, text_id)
            storage.keep_base(workspace, old)
        self.ledger.write(path, text, found, record)

    def finish(self, updates: Sequence[FileUpdate]) -> None:
        """After a regen of everything: record the release, and drop bases that nothing needs."""
        workspace = self.workspace
        if workspace.settings.porter != __version__:
            workspace.configure({"porter": __version__})
        if workspace.settings.whole_tree:
            UnchangedFiles(workspace).replace(each.ruled for each in updates if each.ruled)
        # A file that could not be read may need a base that cannot be named now.
        if any(o.diffs_changed or o.written for o in updates) and all(o.code < 2 for o in updates):
            needed = {record.written for record in self.ledger.records.values()}
            for path in filter(workspace.has_hand_edits, workspace.stored_files):
                for suffix in RULE_SUFFIX, MANUAL_SUFFIX:
                    needed.add(storage.base_id(workspace, path + suffix) or "")
            forget_bases(workspace, needed)


class Unsaved(PorterError):
    """A file in `generated/` would have to be overwritten, and it has edits."""


def final_text(ruled: RulesOutput, merged: Merged | None) -> bytes | None:
    """None if there is no such file: upstream has none, and all of its edits are conflicts."""
    if merged is None or (ruled.source is None and merged.conflicts and not merged.final):
        return None
    return merged.final


def notes_on(path: str, merged: Merged) -> list[str]:
    notes = [f"{path}: {old} is now {new}; its edits go with it" for old, new in merged.renamed]
    notes += [
        f"{path}: dropped {describe(edit)}: it is no longer needed" for edit in merged.dropped
    ]
    return list(dict.fromkeys(notes))
