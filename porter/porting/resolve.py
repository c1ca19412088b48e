"""Resolves conflicts by taking one side, and records what that drops."""

import os
from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from porter.errors import PorterError
from porter.patching.conflicts import ConflictBlock, find_conflicts, take_sides
from porter.patching.edits import blob_id
from porter.plural import counted
from porter.porting.conflict_markers import closed, has_markers, is_shown_by, short_hunk
from porter.porting.conflict_places import as_text
from porter.porting.save import FileSaver
from porter.porting.updater import FileUpdate, Updater
from porter.syntax.compile_errors import syntax_error
from porter.syntax.outline import outline
from porter.syntax.test_ids import leaf, with_parents
from porter.workspace.conflict_record import (
    ConflictPlace,
    RecordedConflict,
    load_conflicts,
    open_conflicts,
    store_conflicts,
)
from porter.workspace.files import write_atomic
from porter.workspace.layout import CONFLICTS_SUFFIX, MANUAL_SUFFIX
from porter.workspace.stored_diffs import left_by_git, shown
from porter.workspace.targets import as_defined, resolve
from porter.workspace.tracked_files import tracked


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
            _Resolution(updater, update, tests[path], mine, reason).run()
    return updates


class _Resolution:
    def __init__(
        self, updater: Updater, update: FileUpdate, tests: set[str], mine: bool, reason: str
    ) -> None:
        self.updater, self.workspace, self.update = updater, updater.workspace, update
        self.path, self.tests, self.mine, self.reason = update.path, tests, mine, reason
        if left_by_git(self.workspace, self.path + MANUAL_SUFFIX):
            raise PorterError(f"git could not merge the edits of {self.path}. Run `porter regen`.")
        self.conflicts = open_conflicts(self.workspace, self.path)

    def run(self) -> None:
        text, chosen = self._choose()
        if not chosen:
            if "" not in self.tests:
                self._refuse_names([each.test for each in self.conflicts])
            return
        placeless = [
            each
            for each, block in chosen.items()
            if self._takes_edit(each) and not (block and block.has_place)
        ]
        if placeless:
            self._say_no_place(placeless)
        chosen = {each: block for each, block in chosen.items() if each not in placeless}
        decided = {each: self._closed(each, block) for each, block in chosen.items()}
        marked = {each: block for each, block in chosen.items() if block}
        if marked:
            blocks = sorted(marked.values(), key=lambda block: block.start)
            edited = [block for each, block in marked.items() if self._takes_edit(each)]
            self._save(take_sides(text, blocks, edited), decided)
        if len(marked) < len(chosen):
            entries = load_conflicts(self.workspace, self.path)
            store_conflicts(self.workspace, self.path, [decided.get(e, e) for e in entries])
        if chosen:
            self._report(len(chosen))

    def _choose(self) -> tuple[bytes, dict[RecordedConflict, ConflictBlock | None]]:
        """The file in `generated/`, and the conflicts in the targets with their markers."""
        workspace, path = self.workspace, self.path
        exists = path in workspace.portable_files or workspace.has_diffs(path)
        with_markers = [each for each in self.conflicts if has_markers(each, exists)]
        text = self._text() if with_markers else b""
        blocks, chosen = find_conflicts(text), {}
        for each in self.conflicts:
            block = next((block for block in blocks if is_shown_by(each, block)), None)
            names = [each.test, outline(text).owners[block.start + 1]] if block else [each.test]
            if not any(map(self._is_wanted, names)):
                continue
            if block is None and each in with_markers:
                raise PorterError(
                    f"generated/{path} has unsaved edits, and lacks the markers of a conflict. "
                    f"Run `porter save {shown(path)} --reason TEXT` first."
                )
            chosen[each] = block
        return text, chosen

    def _text(self) -> bytes:
        workspace, path = self.workspace, self.path
        text = workspace.read(workspace.generated, path)
        record = self.updater.ledger.records.get(path)
        if text is None or record is None or record.written == blob_id(text):
            # After a clone or a pull, the markers are not written yet.
            [written] = self.updater.apply([path])
            if written.code:
                raise PorterError(" ".join(written.notes))
        return workspace.read(workspace.generated, path) or b""

    def _takes_edit(self, conflict: RecordedConflict) -> bool:
        """Whether the edit on record is to replace what is there now."""
        return self.mine != conflict.from_other_branch

    def _is_wanted(self, name: str) -> bool:
        return not self.tests.isdisjoint(["", leaf(name), *with_parents(name)])

    def _refuse_names(self, names: list[str]) -> None:
        others = ", ".join(dict.fromkeys(name or "the module" for name in names))
        hint = f"Its conflicts are in: {others}." if names else "The file has no conflicts."
        raise PorterError(f"{self.path} has no conflict in {', '.join(sorted(self.tests))}. {hint}")

    def _say_no_place(self, conflicts: list[RecordedConflict]) -> None:
        self.update.code = 1
        other_side = "--upstream" if self.mine else "--mine"
        self.update.notes.append(
            f"{self.path}: porter does not know where the hand edit goes in "
            f"{counted(len(conflicts), 'conflict')}. Make the edit by hand and run `porter save`, "
            f"or drop it with `porter resolve {shown(self.path)} {other_side} --reason TEXT`."
        )

    def _closed(self, conflict: RecordedConflict, block: ConflictBlock | None) -> RecordedConflict:
        entry = closed(conflict, self.reason)
        if not (block and self._takes_edit(conflict)):
            return replace(entry, dropped="hand edit")
        dropped = "hand edit" if conflict.from_other_branch else "upstream's change"
        if conflict.is_imported:  # its hunk must stay
            return replace(entry, place=ConflictPlace((), as_text(block.now), ()), dropped=dropped)
        hunk = short_hunk(as_text(block.base), as_text(block.now))
        return replace(entry, hunk=hunk, dropped=dropped)

    def _save(self, text: bytes, decided: dict[RecordedConflict, RecordedConflict]) -> None:
        self._refuse_broken(text)
        target = self.workspace.at(self.workspace.generated, self.path)
        write_atomic(target, text, executable=os.access(target, os.X_OK))
        FileSaver(self.updater, self.update, self.reason).run(decided)

    def _refuse_broken(self, resolved: bytes) -> None:
        if not self.path.endswith(".py"):
            return
        if not (error := syntax_error(take_sides(resolved, find_conflicts(resolved)))):
            return
        upstream = self.workspace.read(self.workspace.upstream, self.path) or b""
        if not syntax_error(upstream):  # it may use syntax that is newer than this Python
            raise PorterError(
                f"generated/{self.path} would not compile with that side ({error}), so it was not "
                f"changed. Resolve it by hand, then run `porter save {shown(self.path)}`."
            )

    def _report(self, count: int) -> None:
        side = "kept your side" if self.mine else "took upstream's side"
        self.update.notes.append(
            f"{self.path}: {side} in {counted(count, 'conflict')}. "
            f"What was dropped is in patches/{self.path}{CONFLICTS_SUFFIX}."
        )
        if left := len(open_conflicts(self.workspace, self.path)):
            self.update.notes.append(f"{self.path} has {counted(left, 'more conflict')}.")
