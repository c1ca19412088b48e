"""Works out what one file would be with its patches in it. Nothing here writes."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from porter.errors import PorterError
from porter.importing import conflicts, tensor_moves
from porter.importing.binary_patch import apply_binary
from porter.importing.line_accounting import CONFLICT, RULE, UPSTREAM, LineResult, PartResult
from porter.importing.patch_files import HandMadePart, ManualDiffPart, Part, PatchRefusal
from porter.importing.patch_to_edits import RuleRunner, Translation, translate
from porter.patching import diffs
from porter.patching.diff_parser import BadDiff
from porter.patching.edits import Edit, blob_id, splice
from porter.patching.hand_edits import find_hand_edits
from porter.patching.merge import Merged, carry
from porter.porting.reapply_edits import rebuild
from porter.porting.rule_cache import RulesOutput
from porter.porting.updater import describe
from porter.rewrite.engine import port
from porter.rewrite.model import Port
from porter.rewrite.passes.preamble import SUPPORT
from porter.syntax.outline import lines_of
from porter.workspace.conflict_record import RecordedConflict
from porter.workspace.layout import CONFTEST
from porter.workspace.rule_options import Options
from porter.workspace.stored_diffs import Stale, StoredFile, shown


class FileToImport(NamedTuple):
    """A file of the workspace, as it is before the import."""

    path: str
    stored: StoredFile
    ruled: RulesOutput
    options: Options
    recorded: list[RecordedConflict]
    move_to_npu: bool


class FilePlan(Struct):
    ruled: bytes | None = None
    merged: Merged | None = None
    current: Merged | None = None  # the hand edits that were there before
    preamble: bool = False  # porter.toml must ask for it
    moved: list[str] = field(default_factory=list)  # the tests to add to `move_to_npu`
    recorded: list[RecordedConflict] = field(default_factory=list)
    results: list[PartResult] = field(default_factory=list)
    refused: dict[str, PatchRefusal] = field(default_factory=dict)


def plan(file: FileToImport, parts: Sequence[Part]) -> FilePlan:
    """Stops at the first patch that is refused, since those after it may build on it."""
    planner = _Planner(file)
    part = parts[0]
    try:
        for part in parts:
            planner.add(part)
        return planner.finish()
    except (BadDiff, PorterError) as error:
        return FilePlan(refused={part.name: PatchRefusal.of(error)})


class _Planner:
    def __init__(self, file: FileToImport) -> None:
        self.file, self.path = file, file.path
        self.patched = upstream = file.stored.upstream
        self.plan = FilePlan(ruled=file.ruled.source)
        known = {upstream: Port(self.plan.ruled or b"", file.ruled.references)} if upstream else {}
        self.rules = RuleRunner(file.path, file.options, known)
        self.incoming: Merged | None = None  # the edits of the patches so far
        self.result = PartResult("")  # of the latest patch
        self.whole: set[str] = set()  # the names of the patches that are not just picked from

    def add(self, part: Part) -> None:
        self.result = PartResult(part.name)
        if not (isinstance(part, ManualDiffPart) and part.is_picked):
            self.whole.add(part.name)
        if isinstance(part, ManualDiffPart):
            self._add_manual_diff(part)
        elif cause := self._why_not_applicable(part):
            self.result.conflicts = conflicts.of_whole_patch(part, cause)
            lines = (line for hunk in part.file.hunks for line in hunk.changed_lines)
            self.result.lines = [LineResult(line, CONFLICT) for line in lines]
        else:
            self._add_hand_made(part)
        results = self.plan.results
        if results and results[-1].name == part.name:  # a patch may name its file twice
            results[-1].extend(self.result)
        else:
            results.append(self.result)
        self.result = results[-1]

    def _why_not_applicable(self, part: HandMadePart) -> str:
        patch = part.file
        if self.path == CONFTEST:
            return f"porter's pytest plugin takes the place of {self.path}"
        if patch.is_link:
            return "it is for a link or a submodule, which a workspace cannot hold"
        if patch.deletes:
            return f"it deletes {self.path}; to leave that out, add it to `exclude` in porter.toml"
        if part.origin is None and (patch.origin or (self.patched is None and not patch.creates)):
            return f"upstream has no {patch.origin or self.path}; it may be for another release"
        return ""

    def _add_hand_made(self, part: HandMadePart) -> None:
        patch, result, reason = part.file, self.result, conflicts.reason_for(part.name)
        source = b"" if patch.creates else part.origin or self.patched or b""
        if patch.binary:
            patched = apply_binary(patch, source)
            if patched is None:
                result.conflicts = conflicts.of_whole_patch(
                    part, "this binary patch does not apply"
                )
                return
            done = Translation(patched, source, patched)
        else:
            done = translate(patch, source, self.rules, part.exported)
        result.notes, result.lines = patch.notes + done.notes, done.lines
        result.conflicts = [conflicts.of_change(part.name, *each) for each in done.conflicts]
        if patch.changes_mode:
            result.notes.append("its change of file mode is not carried")
        self.patched = done.patched
        if patch.creates or patch.origin:
            unedited = patch.origin and not done.base
            final = self.rules.port(source, done.preamble).source if unedited else done.final
            return self._add_new_file(final, reason)
        if done.preamble:
            self._want_preamble(record_anyway=not done.base)
        if done.final != done.base:
            edits = find_hand_edits(done.base, done.final, reason)
            result.edits = len(edits)
            self._take(done.base, edits)

    def _add_new_file(self, text: bytes, reason: str) -> None:
        there = self.incoming.final if self.incoming else self.plan.ruled
        if text in (self.plan.ruled, self.file.stored.upstream):
            kind = (UPSTREAM, "") if text == self.file.stored.upstream else (RULE, "expect")
            self.result.lines = [LineResult(each.line, *kind) for each in self.result.lines]
        elif there is None:
            edits = find_hand_edits(b"", text, reason)
            self.result.edits = len(edits) or 1
            self.incoming = Merged(text, edits)
        else:
            self._record_other_content(there, text, reason)

    def _record_other_content(self, there: bytes, text: bytes, reason: str) -> None:
        cause = f"it creates {self.path}, which exists with other content"
        self._record(there, [(edit, cause) for edit in find_hand_edits(there, text, reason)])

    def _add_manual_diff(self, part: ManualDiffPart) -> None:
        result, diff = self.result, part.diff
        if self.plan.ruled is None and diff.old_id != diffs.NO_FILE:
            failed = [(edit, f"upstream has no {self.path}") for edit in diff.edits]
            result.conflicts = conflicts.of_stored_edits(part.name, diff, failed)
            return
        if part.preamble:
            self._want_preamble(record_anyway=False)
        ruled = self.plan.ruled
        base = ruled if blob_id(ruled) == diff.old_id else part.base
        theirs = StoredFile(None, None, None, manual=diff)
        if base is not None or diff.old_id == diffs.NO_FILE:
            try:
                # Its upstream may be another one, so each edit must find its own statement.
                theirs = StoredFile(
                    None, base, *diffs.apply(diff, base), current=False, manual=diff
                )
            except diffs.Damaged as error:
                raise BadDiff(1, f"it is damaged: {error}. Restore it with git") from None
        if diff.old_id == diffs.NO_FILE:
            reason = diff.edits[0].reason if diff.edits else ""
            return self._add_new_file(theirs.final or b"", reason)
        merged = rebuild(theirs, ruled)
        assert merged
        result.notes = [f"{old} is {new} here; its edits go with it" for old, new in merged.renamed]
        result.notes += [f"dropped {describe(edit)}: not needed here" for edit in merged.dropped]
        result.conflicts = conflicts.of_stored_edits(part.name, diff, merged.conflicts)
        result.edits = len(merged.edits)
        self._take(ruled or b"", merged.edits)

    def _want_preamble(self, record_anyway: bool) -> None:
        upstream = self.file.stored.upstream
        if upstream is None or self.file.options.preamble or not self.path.endswith(".py"):
            return
        lacks = SUPPORT.encode() not in (self.plan.ruled or b"")
        self.plan.preamble |= lacks or record_anyway
        if lacks:
            self._set_ruled(self.rules.port(upstream, preamble=True).source)

    def _set_ruled(self, ruled: bytes) -> None:
        old, self.plan.ruled = self.plan.ruled, ruled
        if self.incoming:
            edits, self.incoming = self.incoming.edits, None
            self._take(old or b"", edits)

    def _take(self, base: bytes, edits: Sequence[Edit]) -> None:
        self.incoming = self._merge(self.incoming, base, edits, "the rules or an earlier patch")

    def _merge(self, onto: Merged | None, base: bytes, edits: Sequence[Edit], rival: str) -> Merged:
        """`edits` of `base`, added to those that `onto` makes to the rules' output."""
        ruled = self.plan.ruled or b""
        onto = onto or Merged(ruled, ())
        if base == ruled:
            present = {(edit.start, edit.end, edit.lines) for edit in onto.edits}
            edits = [edit for edit in edits if (edit.start, edit.end, edit.lines) not in present]
        if not edits:
            return onto
        merged = carry(base, edits, onto.final)
        clashes = [(edit, f"it clashes with {rival}: {why}") for edit, why in merged.conflicts]
        self._record(base, clashes)
        if not onto.edits:
            return Merged(merged.final, merged.edits)
        known = list(onto.edits)
        if base == ruled:
            known = sorted([*known, *edits], key=lambda edit: (edit.start, edit.end))
        return Merged(merged.final, find_hand_edits(ruled, merged.final, edits[0].reason, known))

    def _record(self, base: bytes, failed: Sequence[tuple[Edit, str]]) -> None:
        """Put edits on record as conflicts of the patch that they came from."""
        for edit, cause in failed:
            result = self._origin_of(edit)
            conflict, result.lines = conflicts.of_edit(result.name, edit, base, cause, result.lines)
            result.conflicts.append(conflict)
            result.edits = max(result.edits - 1, 0)

    def _origin_of(self, edit: Edit) -> PartResult:
        reasons = edit.reason.split("; ")
        named = (each for each in self.plan.results if conflicts.reason_for(each.name) in reasons)
        is_latest = conflicts.reason_for(self.result.name) in reasons
        return self.result if is_latest else next(named, self.result)

    def finish(self) -> FilePlan:
        plan = self.plan
        self._replace_tensor_moves()
        plan.merged = plan.current = self._stored_edits()
        if self.incoming and plan.ruled is None:
            plan.merged = plan.current or self.incoming
            reason = conflicts.reason_for(self.result.name)
            self._record_other_content(plan.merged.final, self.incoming.final, reason)
        elif self.incoming:
            stored = self._without(plan.current, set(plan.moved))
            rival = "a hand edit that is already stored"
            plan.merged = self._merge(stored, plan.ruled or b"", self.incoming.edits, rival)
        if plan.merged and plan.moved:  # joins the edits that carrying them has split up
            edits = find_hand_edits(plan.ruled, plan.merged.final, "", plan.merged.edits)
            plan.merged = Merged(plan.merged.final, edits)
        if plan.merged and plan.merged.final == plan.ruled:  # the edits cancelled out
            for result in plan.results:
                result.edits = 0
        plan.recorded = conflicts.updated_record(self.file.recorded, plan.results, self.whole)
        return plan

    def _stored_edits(self) -> Merged | None:
        merged = rebuild(self.file.stored, self.plan.ruled)
        if merged and merged.conflicts:
            raise Stale(f"its stored hand edits are stale. Run `porter regen {shown(self.path)}`.")
        return merged

    def _without(self, merged: Merged | None, tests: set[str]) -> Merged | None:
        if not (merged and tests):
            return merged
        edits = [edit for edit in merged.edits if edit.test not in tests]
        return Merged(b"".join(splice(lines_of(self.plan.ruled), edits)), edits)

    def _replace_tensor_moves(self) -> None:
        """Offer `move_to_npu` for the tests in which the patches only move tensors, or apply it."""
        ruled, upstream = self.plan.ruled, self.file.stored.upstream
        if not (self.incoming and ruled and upstream and self.path.endswith(".py")):
            return
        movable = tensor_moves.movable_tests(ruled, self.incoming.edits)
        if not movable:
            return
        own = stored.edits if (stored := self._stored_edits()) else ()
        blocked = {edit.test for edit in own} - tensor_moves.movable_tests(ruled, own).keys()
        listed = {test for test in movable if tensor_moves.is_moved(ruled, test)}
        offered = [test for test in movable if test not in listed and test not in blocked]
        replaced = listed.union(offered) if self.file.move_to_npu else listed
        for result in self.plan.results:
            own = [edit for edit in self.incoming.edits if self._origin_of(edit) is result]
            self._report_moves(result, own, {test: movable[test] for test in offered}, replaced)
        self.incoming = self._without(self.incoming, replaced)
        if self.file.move_to_npu and offered:
            self.plan.moved = offered
            options = self.file.options
            options = replace(options, move_to_npu=(*options.move_to_npu, *offered))
            self._set_ruled(port(upstream, self.path, options).source)

    def _report_moves(
        self, result: PartResult, own: list[Edit], offered: dict[str, bool], replaced: set[str]
    ) -> None:
        edited = {edit.test for edit in own}
        tests = [test for test in offered if test in edited]
        result.notes += tensor_moves.notes_on(tests, offered, taken=self.file.move_to_npu)
        result.movable_tests = 0 if self.file.move_to_npu else len(tests)
        result.edits = max(result.edits - sum(edit.test in replaced for edit in own), 0)
        result.lines = tensor_moves.account(result.lines, own, replaced, self.plan.ruled or b"")
