"""Resolves conflicts by taking one side, and records what that drops."""

import difflib
import os
from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from porter.errors import PorterError
from porter.patching.conflicts import MarkedConflict, find_conflicts, take_sides
from porter.patching.edits import blob_id
from porter.patching.merge import syntax_error
from porter.plural import counted
from porter.porting.import_markers import is_shown_by
from porter.porting.save import save
from porter.porting.status import tracked
from porter.porting.updater import FileUpdate, Updater
from porter.syntax.outline import leaf, outline
from porter.workspace.conflict_record import (
    ImportConflict,
    load_conflicts,
    open_conflicts,
    store_conflicts,
)
from porter.workspace.files import write_atomic
from porter.workspace.layout import CONFLICTS_SUFFIX, MANUAL_SUFFIX
from porter.workspace.stored_diffs import shown
from porter.workspace.targets import as_defined, resolve


def resolve_conflicts(
    updater: Updater, typed: Sequence[str], mine: bool, reason: str
) -> list[FileUpdate]:
    """Take one side in the targets, or with none typed, everywhere."""
    workspace = updater.workspace
    ported = tracked(workspace, updater.ledger)
    tests: dict[str, set[str]] = defaultdict(set)  # "" stands for the whole file
    for target in resolve(workspace, typed or ["test"], ported | workspace.portable_files, ported):
        tests[target.path].add(as_defined(workspace, target).test)
    updates: list[FileUpdate] = []
    for path in sorted(tests):
        with updater.attempt(path, updates) as update:
            had_conflicts = updater.ledger.in_conflict(path)
            _Resolution(updater, update, tests[path], mine, reason).run()
            # The markers of an import are shown only once those of `regen` are gone.
            if had_conflicts and not updater.ledger.in_conflict(path) and "" in tests[path]:
                _Resolution(updater, update, tests[path], mine, reason).run()
    return updates


class _Resolution:
    def __init__(
        self, updater: Updater, update: FileUpdate, tests: set[str], mine: bool, reason: str
    ) -> None:
        self.updater, self.workspace, self.update = updater, updater.workspace, update
        self.path, self.tests, self.mine, self.reason = update.path, tests, mine, reason
        self.imported = open_conflicts(self.workspace, self.path)
        is_upstream = self.path in self.workspace.portable_files
        self._exists = is_upstream or self.workspace.has_diffs(self.path)

    def run(self) -> None:
        text = self._text()
        found = find_conflicts(text)
        owners = outline(text).owners if found and "" not in self.tests else None
        chosen = [
            each
            for each in found
            if self._is_wanted(each.test) or (owners and self._is_wanted(owners[each.start + 1]))
        ]
        # An imported hunk has no markers if its file is missing, or if it deletes the file.
        unmarked = [
            each
            for each in self.imported
            if not (each.hunk and self._exists) and self._is_wanted(each.test)
        ]
        if not chosen and not unmarked:
            if "" not in self.tests:
                self._refuse_names([c.test for c in found] + [c.test for c in self.imported])
            return
        if self.mine:
            placeless = len(unmarked) + sum(not each.has_place for each in chosen)
            chosen, unmarked = [each for each in chosen if each.has_place], []
            if placeless:
                self._say_no_place(placeless)
        resolved = take_sides(text, chosen, self.mine)
        self._refuse_broken(resolved)
        # The record comes first, so that a kill can never drop an edit without one.
        self._record(chosen, unmarked)
        if chosen:
            target = self.workspace.at(self.workspace.generated, self.path)
            write_atomic(target, resolved, executable=os.access(target, os.X_OK))
            self._save([each for each in found if each not in chosen])

    def _text(self) -> bytes:
        """The file in `generated/`, if it can have conflicts."""
        workspace, path, ledger = self.workspace, self.path, self.updater.ledger
        text = workspace.read(workspace.generated, path)
        record = ledger.records.get(path)
        is_untouched = text is None or (record is not None and record.written == blob_id(text))
        if ledger.in_conflict(path) or not is_untouched:
            return text or b""
        if self.imported and self._exists:
            # After a clone or a pull, the markers of an import are not written yet.
            [written] = self.updater.apply([path])
            if written.code:
                raise PorterError(" ".join(written.notes))
            return workspace.read(workspace.generated, path) or b""
        return b""

    def _is_wanted(self, name: str) -> bool:
        return any(
            not test or f"{name}::".startswith(f"{test}::") or test in (name, leaf(name))
            for test in self.tests
        )

    def _refuse_names(self, names: list[str]) -> None:
        others = ", ".join(dict.fromkeys(name or "the module" for name in names))
        hint = f"Its conflicts are in: {others}." if names else "The file has no conflicts."
        raise PorterError(f"{self.path} has no conflict in {', '.join(sorted(self.tests))}. {hint}")

    def _say_no_place(self, count: int) -> None:
        self.update.code = 1
        self.update.notes.append(
            f"{self.path}: porter does not know where the hand edit goes in "
            f"{counted(count, 'conflict')}. Make the edit by hand and run `porter save`, or drop "
            f"it with `porter resolve {shown(self.path)} --upstream --reason TEXT`."
        )

    def _refuse_broken(self, resolved: bytes) -> None:
        if not self.path.endswith(".py"):
            return
        rest = take_sides(resolved, find_conflicts(resolved), mine=False)
        if not (error := syntax_error(rest)):
            return
        upstream = self.workspace.read(self.workspace.upstream, self.path) or b""
        if not syntax_error(upstream):  # it may use syntax that is newer than this Python
            raise PorterError(
                f"generated/{self.path} would not compile with that side ({error}), so it was not "
                f"changed. Resolve it by hand, then run `porter save {shown(self.path)}`."
            )

    def _record(self, chosen: list[MarkedConflict], unmarked: list[ImportConflict]) -> None:
        if not chosen and not unmarked:
            return
        dropped = "upstream's change" if self.mine else "hand edit"
        marked = [e for e in self.imported if any(is_shown_by(e, each) for each in chosen)]
        closing = marked + unmarked
        entries = [
            replace(each, closed=self.reason, dropped=dropped) if each in closing else each
            for each in load_conflicts(self.workspace, self.path)
        ]
        for each in chosen:
            if not self._is_imported(each):
                hunk = _hunk(each.base, each.now if self.mine else each.edited)
                entry = ImportConflict(
                    self.path + MANUAL_SUFFIX, 0, each.cause, each.test, each.start,
                    each.reason, hunk, self.reason, dropped,
                )  # fmt: skip
                entries += [] if entry in entries else [entry]
        store_conflicts(self.workspace, self.path, entries)
        side = "kept the hand edit" if self.mine else "took upstream's side"
        self.update.notes.append(
            f"{self.path}: {side} in {counted(len(chosen) + len(unmarked), 'conflict')}. "
            f"What was dropped is in patches/{self.path}{CONFLICTS_SUFFIX}."
        )

    def _is_imported(self, conflict: MarkedConflict) -> bool:
        return any(is_shown_by(each, conflict) for each in self.imported)

    def _save(self, left: list[MarkedConflict]) -> None:
        """A file can be saved with the markers of an import in it, but with no others."""
        if count := sum(not self._is_imported(each) for each in left):
            self.update.notes.append(
                f"{self.path} has {counted(count, 'more conflict')}. "
                "It is saved when the last one is resolved."
            )
            return
        [saved] = save(self.updater, [self.path], self.reason)
        self.update.notes += saved.notes
        self.update.code = max(self.update.code, saved.code)


def _hunk(old: Sequence[bytes], new: Sequence[bytes]) -> tuple[str, ...]:
    was, now = (
        [line.rstrip(b"\r\n").decode(errors="surrogateescape") for line in side]
        for side in (old, new)
    )
    return tuple(difflib.unified_diff(was, now, lineterm=""))[2:]
