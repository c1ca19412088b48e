"""Finds the lines that each finding is about, and the hand edit or rule that led to it."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from msgspec.structs import replace

from porter.checks import findings as kinds
from porter.checks.findings import Finding
from porter.checks.gate import Verdict
from porter.errors import PorterError
from porter.patching.hand_edits import find_hand_edits
from porter.patching.line_map import LineMap
from porter.porting.rule_cache import RulesOutput
from porter.report.excerpts import CONTEXT, around, excerpt, joined_context, texts
from porter.report.model import LocatedFinding, Origin, Span
from porter.rewrite.model import Reference
from porter.syntax.outline import lines_of, outline
from porter.workspace.conflict_record import RecordedConflict
from porter.workspace.layout import Workspace
from porter.workspace.stored_diffs import StoredFile, read_stored

_REACH = 12  # lines on each side of a finding; the page folds most of them
_MOST_ORIGINS = 3
_MOST_CHANGES = 10
_UNSAVED = "not saved yet"


def located(
    workspace: Workspace, verdict: Verdict, findings: Iterable[Finding]
) -> Iterator[LocatedFinding]:
    for path, own in groupby(sorted(findings), key=lambda finding: finding.file):
        ruled, file = verdict.rules.get(path), None
        try:
            stored = read_stored(workspace, path)
        except PorterError:
            stored = None
        for finding in own:
            if conflict := verdict.conflicts.get(replace(finding, accepted="")):
                shown = _of_conflict(finding, conflict)
            elif not finding.line or stored is None:
                shown = _of_diff(workspace, finding, stored, ruled)
            else:
                file = file or _PortedFile(stored, ruled, _in_progress(workspace, verdict, path))
                shown = file.locate(finding)
            yield replace(shown, is_rename=finding.is_rename, key=_key(finding))


def identity(finding: Finding) -> tuple[str, str, str]:
    """What stays the same when lines move."""
    return finding.file, finding.finding, re.sub(r"\blines? \d+(, \d+)*|:\d+\b", "", finding.cause)


def _key(finding: Finding) -> str:
    # The numbers in the cause of a conflict are those of its patch, and they do not move.
    cause = identity(finding)[2] if finding.line else finding.cause
    digest = hashlib.sha256(cause.encode(errors="replace")).hexdigest()[:7]
    return f"{finding.file}:{finding.finding}:{digest}"


def _of_conflict(finding: Finding, conflict: RecordedConflict) -> LocatedFinding:
    """The hunk that did not fit, numbered from the line where it probably belongs."""
    spans: list[Span] = []
    old = new = conflict.near + 1
    for is_changed, run in groupby(conflict.hunk, key=lambda line: line.startswith(("+", "-"))):
        lines = list(run)
        before, after = ([line[1:] for line in lines if line[:1] != sign] for sign in "+-")
        spans.append(Span(old, new, before, after if is_changed else None))
        old, new = old + len(before), new + len(after)
    what = "patch" if conflict.is_imported else "hand edit"
    sides = (f"What the {what} expects", f"What the {what} makes of it")
    return LocatedFinding(finding, conflict.test, spans, sides)


def _in_progress(workspace: Workspace, verdict: Verdict, path: str) -> bytes | None:
    """The file in generated/, if that is what the gate has checked."""
    for finding in (*verdict.findings, *verdict.accepted):
        # A conflict on record has no line. The gate then checks the stored file, with no markers.
        is_in_file = finding.file == path and finding.line
        if is_in_file and finding.finding in (kinds.UNSAVED, kinds.CONFLICT):
            return workspace.read(workspace.generated, path)
    return None


def _of_diff(
    workspace: Workspace,
    finding: Finding,
    stored: StoredFile | None,
    ruled: RulesOutput | PorterError | None,
) -> LocatedFinding:
    """A finding about a stored diff: how the rules' output differs from it, or its own lines."""
    left = {kinds.STALE: "What the diff gives", kinds.NOT_PORTED: "Upstream"}.get(finding.finding)
    if left and isinstance(ruled, RulesOutput) and stored and stored.ruled is not None:
        comparison = LineMap.between(stored.ruled, ruled.source)
        spans = joined_context(comparison, range(_MOST_CHANGES))
        return LocatedFinding(finding, "", spans, (left, "What the rules give now"))
    if not finding.diff:
        return LocatedFinding(finding)
    line, first = finding.diff_line, max(finding.diff_line - 1 - _REACH, 0)
    shown = texts(lines_of(workspace.read(workspace.root, finding.diff))[first : line + _REACH])
    spans = [Span(first + 1, first + 1, shown, None)]
    return LocatedFinding(finding, "", spans, (finding.diff,), (0, line))


class _PortedFile:
    def __init__(
        self, stored: StoredFile, ruled: RulesOutput | PorterError | None, in_progress: bytes | None
    ) -> None:
        final, edits = stored.final or b"", stored.edits
        if in_progress is not None:
            final, edits = in_progress, find_hand_edits(stored.ruled, in_progress, _UNSAVED, edits)
        self.outline = outline(final)
        self.by_rules = LineMap.between(stored.upstream, stored.ruled).line_by_line()
        self.by_hand = LineMap(stored.ruled, edits)
        self.whole = self.by_rules.then(self.by_hand)
        self.references: Sequence[Reference] = ()
        if isinstance(ruled, RulesOutput) and ruled.gives(stored.ruled):
            self.references = ruled.references

    def locate(self, finding: Finding) -> LocatedFinding:
        line, old_line = finding.line - 1, finding.upstream_line - 1
        if finding.finding == kinds.UNSAVED:
            unsaved = (i for i, edit in enumerate(self.by_hand.edits) if _UNSAVED in edit.reason)
            line, old_line = next((self.by_hand.new_starts[i] for i in unsaved), line), -1
        removal = self.whole.removing(old_line)
        edits = [self.by_hand.edits[index] for index in self._touching(line, old_line)]
        is_deleted = bool(edits) and not edits[0].lines
        is_gone = removal is not None and (is_deleted or self.whole.adding(line) is None)
        test = edits[0].test if is_gone and edits else self._scope(line)
        origins = None
        if finding.finding != kinds.CONFLICT:
            origins = self._origins(finding, line, old_line)
        windows = [around(line, _REACH), *(around(o.line - 1, CONTEXT) for o in origins or ())]
        if removal is not None:
            windows.append(around(self.whole.new_row(old_line), CONTEXT))
        spans = excerpt(self.whole, windows, around(old_line, _REACH))
        marks = (0 if removal is None else old_line + 1, 0 if is_gone else line + 1)
        return LocatedFinding(finding, test, spans, marks=marks, origins=origins)

    def _scope(self, line: int) -> str:
        return self.outline.owners[line] if 0 <= line < len(self.outline.owners) else ""

    def _origins(self, finding: Finding, line: int, old_line: int) -> list[Origin]:
        """The best explanation that there is: on the line itself, in its test, or by name."""
        if touching := self._touching(line, old_line):
            return self._hand_edits(touching, certain=True)
        on_line = [each for each in self.references if each.line == old_line + 1]
        named = [each for each in on_line if each.text in finding.cause]
        if left := [each for each in named if each.state == "reported"]:
            return [Origin("rule", left[0].rule, line + 1, note=left[0].why)]
        if likely := self._likely_edits(finding, line):
            nearest = sorted(set(likely), key=lambda i: abs(self.by_hand.new_starts[i] - line))
            return self._hand_edits(nearest, certain=False)
        rules = dict.fromkeys(each.rule for each in named or on_line if each.state == "rewritten")
        return [Origin("rule", rule, line + 1, certain=not self.by_hand.edits) for rule in rules]

    def _likely_edits(self, finding: Finding, line: int) -> list[int]:
        """The hand edits to a name that the finding mentions, or else those in its test."""
        edits = list(enumerate(self.by_hand.edits))
        names = [name.encode() for name in re.findall(r"`([\w.]+)`", finding.cause)]
        likely = [
            index
            for index, edit in edits
            for text in (*self.by_hand.old[edit.start : edit.end], *edit.lines)
            if any(name in text for name in names)
        ]
        words = set(re.findall(r"\w+", finding.cause))
        for assignment in self.outline.assignments:
            if not assignment.owner and words.intersection(assignment.names):
                lines = range(assignment.start, assignment.end + 1)
                likely += [index for index, _ in edits if self.by_hand.new_starts[index] in lines]
        if not likely and (test := self._scope(line)):
            likely = [index for index, edit in edits if edit.test == test]
        return likely

    def _touching(self, line: int, old_line: int) -> list[int]:
        """The hand edits that removed upstream's line, or wrote the port's."""
        removing = self.by_hand.removing(self.by_rules.new_row(old_line))
        found = dict.fromkeys([removing, self.by_hand.adding(line)])
        return [index for index in found if index is not None]

    def _hand_edits(self, indexes: Sequence[int], *, certain: bool) -> list[Origin]:
        origins = []
        for index in indexes[:_MOST_ORIGINS]:
            reason, line = self.by_hand.edits[index].reason, self.by_hand.new_starts[index] + 1
            if _UNSAVED in reason:
                origins.append(Origin("unsaved edit", "", line, certain))
            else:
                origins.append(Origin("hand edit", reason, line, certain))
        return origins
