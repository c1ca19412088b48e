"""Works out what one file would be with its patches in. Nothing here writes."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from porter.errors import PorterError
from porter.importing.line_accounting import RULE, Fate
from porter.importing.patch_files import Manual, Part, Plain
from porter.importing.patch_reader import Misfit, Refused
from porter.importing.patch_to_edits import translate
from porter.patching import diffs
from porter.patching.edits import Edit, blob_id
from porter.patching.hand_edits import find_hand_edits
from porter.patching.merge import Merged, carry
from porter.porting.reapply_edits import rebuild
from porter.porting.updater import describe
from porter.rewrite.engine import port
from porter.rewrite.passes.preamble import SUPPORT
from porter.workspace.rule_options import Options
from porter.workspace.stored_diffs import Stored, shown


class File(NamedTuple):
    """A file of the workspace, as it is before the import."""

    path: str
    stored: Stored
    ruled: bytes | None
    options: Options


class Effect(Struct):
    """What one part of a patch comes to."""

    name: str
    edits: int = 0
    notes: list[str] = field(default_factory=list)
    fates: list[Fate] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)


class Plan(Struct):
    ruled: bytes | None = None
    merged: Merged | None = None  # with markers, if an effect has conflicts
    current: Merged | None = None  # the hand edits that were there before
    preamble: bool = False  # porter.toml must ask for it
    effects: list[Effect] = field(default_factory=list)
    refused: dict[str, Refused] = field(default_factory=dict)


def plan(file: File, parts: Sequence[Part]) -> Plan:
    """Stops at the first patch that is refused, since those after it may build on it."""
    planner = _Planner(file)
    part = parts[0]
    try:
        for part in parts:
            planner.add(part)
        return planner.finish()
    except Refused as refusal:
        return Plan(refused={part.name: refusal})
    except PorterError as error:
        return Plan(refused={part.name: Refused(1, str(error).removesuffix("."))})


class _Planner:
    def __init__(self, file: File):
        self.file, self.path = file, file.path
        self.patched = file.stored.upstream
        self.plan = Plan(ruled=file.ruled)
        self.incoming: Merged | None = None

    def add(self, part: Part) -> None:
        effect = Effect(part.name)
        self.plan.effects.append(effect)
        if isinstance(part, Plain):
            self._add_plain(part, effect)
        else:
            self._add_manual(part, effect)

    def _add_plain(self, part: Plain, effect: Effect) -> None:
        patch, path = part.file, self.path
        if patch.deletes:
            raise Misfit(patch.number, f"it deletes {path}. Add that to `exclude` in porter.toml")
        if self.patched is None and not patch.creates:
            raise Misfit(patch.number, f"upstream has no {path}. Sync the release it was made for")
        source = b"" if patch.creates else self.patched or b""
        done = translate(patch, path, source, self.file.options, part.exported)
        effect.notes, effect.fates = done.notes, sorted(done.fates)
        if patch.creates and done.final == self.plan.ruled:
            effect.fates = [Fate(fate.line, RULE, "expect") for fate in effect.fates]
            return
        if patch.creates and (self.plan.ruled is not None or self.incoming):
            raise Misfit(patch.number, f"it creates {path}, which exists. Make it a change to that")
        self.patched = done.patched
        if done.preamble:
            self._want_preamble(record_anyway=not done.base)
        if done.final != done.base or patch.creates:
            edits = find_hand_edits(done.base, done.final, f"Imported from {part.name}")
            effect.edits = len(edits) or 1
            self._take(done.base, edits, patch.number)

    def _add_manual(self, part: Manual, effect: Effect) -> None:
        is_new = part.diff.old_id == diffs.NO_FILE
        if self.plan.ruled is None and not is_new:
            raise Misfit(1, f"upstream has no {self.path}. Make these edits by hand, if they apply")
        if part.preamble:
            self._want_preamble(record_anyway=False)
        ruled = self.plan.ruled
        base = ruled if blob_id(ruled) == part.diff.old_id else part.base
        theirs = Stored(None, None, None, manual=part.diff)
        if base is not None or is_new:
            try:
                theirs = Stored(None, base, *diffs.apply(part.diff, base), manual=part.diff)
            except diffs.Damaged as error:
                raise Refused(1, f"it is damaged: {error}. Restore it with git") from None
        merged = rebuild(theirs, ruled)
        assert merged
        effect.edits = len(merged.edits) or is_new
        effect.notes = [f"{old} is {new} here; its edits go with it" for old, new in merged.renamed]
        effect.notes += [f"dropped {describe(edit)}: not needed here" for edit in merged.dropped]
        effect.conflicts = [f"{describe(edit)}: {cause}" for edit, cause in merged.conflicts]
        self._take(ruled or b"", merged.edits, 1)

    def _want_preamble(self, record_anyway: bool) -> None:
        upstream, options = self.file.stored.upstream, self.file.options
        if upstream is None or options.preamble or not self.path.endswith(".py"):
            return
        old = self.plan.ruled or b""
        lacks = SUPPORT.encode() not in old
        self.plan.preamble |= lacks or record_anyway
        if lacks:
            self.plan.ruled = port(upstream, self.path, replace(options, preamble=True)).source
            if self.incoming:
                edits, self.incoming = self.incoming.edits, None
                self._take(old, edits, 1)

    def _take(self, base: bytes, edits: Sequence[Edit], number: int) -> None:
        self.incoming = self._merge(
            self.incoming, base, edits, number, "the rules or an earlier patch"
        )

    def _merge(
        self, onto: Merged | None, base: bytes, edits: Sequence[Edit], number: int, rival: str
    ) -> Merged:
        """`edits` of `base`, added to those that `onto` makes to the rules' output."""
        ruled = self.plan.ruled or b""
        onto = onto or Merged(ruled, ())
        if base == ruled:
            present = {(edit.start, edit.end, edit.lines) for edit in onto.edits}
            edits = [edit for edit in edits if (edit.start, edit.end, edit.lines) not in present]
            if not edits:
                return onto
        merged = carry(base, edits, onto.final)
        for edit, cause in merged.conflicts:
            raise Misfit(
                number,
                f"{describe(edit)} conflicts with {rival}: {cause}. Make it by hand in generated/"
                f"{self.path}, then run `porter save {shown(self.path)} --reason TEXT`",
            )
        if not onto.edits:
            return merged
        known = list(onto.edits)
        if base == ruled:
            known = sorted([*known, *edits], key=lambda edit: (edit.start, edit.end))
        return Merged(merged.final, find_hand_edits(ruled, merged.final, edits[0].reason, known))

    def finish(self) -> Plan:
        plan = self.plan
        plan.merged = plan.current = rebuild(self.file.stored, plan.ruled)
        if plan.current and plan.current.conflicts:
            raise Misfit(
                1, f"its stored hand edits are stale. Run `porter regen {shown(self.path)}`"
            )
        if self.incoming and plan.current and plan.ruled is None:
            if self.incoming.final != plan.current.final:
                raise Misfit(
                    1,
                    f"it creates {self.path}, which is stored with other content. Merge them",
                )
        elif self.incoming:
            rival = "a hand edit that is already stored"
            plan.merged = self._merge(
                plan.current, plan.ruled or b"", self.incoming.edits, 1, rival
            )
        if plan.merged and plan.merged.final == plan.ruled:  # the edits cancelled out
            for effect in plan.effects:
                effect.edits = 0
        return plan
