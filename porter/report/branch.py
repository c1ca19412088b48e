"""Compares a workspace with the commit at which its branch left the base."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from porter.checks import findings as kinds
from porter.checks.edits.edited_file import surplus
from porter.checks.gate import Verdict, check
from porter.errors import PorterError
from porter.patching.edits import blob_id
from porter.patching.line_map import LineMap
from porter.porting.rule_cache import RulesOutput
from porter.report.edit_changes import edit_changes
from porter.report.excerpts import joined_context
from porter.report.finding_lines import identity, located
from porter.report.list_changes import accepts_of, changes, known_failures_of, settings_of
from porter.report.model import BranchChanges, FileChange, LocatedFinding
from porter.report.rewrites import RuleOutput
from porter.report.skip_changes import skip_changes
from porter.results import known_failures
from porter.workspace import settings
from porter.workspace.files import walk
from porter.workspace.git_history import History
from porter.workspace.layout import CONFLICTS_SUFFIX, RULE_SUFFIX, Workspace, file_of
from porter.workspace.ledger import is_blob
from porter.workspace.snapshot import COMMITTED, empty_snapshot
from porter.workspace.stored_diffs import Stale, StoredFile, load
from porter.workspace.tracked_files import tracked

# The first two are compared entry by entry. The last only saves the rules some work.
_NOT_SHOWN_AS_TEXT = {settings.NAME, known_failures.NAME, "patches/unchanged.txt"}
_STOPS_THE_GATE = (kinds.CONFLICT, kinds.DAMAGED, kinds.SYNTAX, kinds.REFUSED, kinds.NOT_PORTED)
_MOST_CHANGES = 200  # of one file; a new upstream release changes 100,000 lines


def compare_with_base(
    now: Workspace, verdict: Verdict, findings: Sequence[LocatedFinding], base: str, commit: str
) -> BranchChanges:
    """What the branch changes. This also marks those of `findings` that are new."""
    branch = BranchChanges(base, commit)
    with empty_snapshot(now, History(now.root, "--base"), commit) as old:
        old.fill()
        changed = _changed_files(old, now)
        diffs = {name for name in changed if name.endswith(RULE_SUFFIX)}
        ported = {file_of(name.removeprefix("patches/")) for name in diffs}
        for path in sorted(ported):
            _compare_file(branch, old, now, verdict, path)
        for name in sorted(changed - diffs - _NOT_SHOWN_AS_TEXT):
            comparison = LineMap.between(old.read(old.root, name), now.read(now.root, name))
            branch.other_files.append(_file_change(name, "Changed", [], comparison))
        branch.accept += changes(accepts_of(old), accepts_of(now))
        branch.settings += changes(settings_of(old), settings_of(now))
        if known_failures.NAME in changed:
            branch.known_failures += changes(known_failures_of(old), known_failures_of(now))
        suspects = _suspects(changed, findings, accept_changed=bool(branch.accept))
        before = tracked(old)
        untouched = (before - suspects) & verdict.rules.keys()
        same = {path for path in untouched if _has_same_input(old, now, path)}
        others = [each for each in findings if each.finding.file not in same]
        _compare_findings(branch, old, before - same, others)
    return branch


def _suspects(
    changed: set[str], findings: Sequence[LocatedFinding], *, accept_changed: bool
) -> set[str]:
    """The files whose findings may differ, even if upstream and the rules' options are the same."""
    names = (name.removeprefix("patches/").removesuffix(CONFLICTS_SUFFIX) for name in changed)
    in_no_commit = (kinds.UNSAVED, kinds.CONFLICT)
    found = (each.finding for each in findings)
    return {
        *map(file_of, names),
        *(f.file for f in found if accept_changed or f.finding in in_no_commit),
    }


def _has_same_input(old: Workspace, now: Workspace, path: str) -> bool:
    """Whether the rules see the same file. With the same diffs, it has the same findings."""
    is_same_text = old.read(old.upstream, path) == now.read(now.upstream, path)
    return is_same_text and old.settings.options(path) == now.settings.options(path)


def _changed_files(old: Workspace, now: Workspace) -> set[str]:
    """The committed files that differ, apart from their line ends."""
    names = set(COMMITTED)
    for workspace in old, now:
        for top in COMMITTED:
            names.update(name for name, _ in walk(workspace.root / top, f"{top}/"))
    pairs = ((name, old.read(old.root, name), now.read(now.root, name)) for name in names)
    return {name for name, a, b in pairs if a != b and is_blob(b, blob_id(a)) is None}


def _compare_file(
    branch: BranchChanges, old: Workspace, now: Workspace, verdict: Verdict, path: str
) -> None:
    branch.files.append(path)
    try:
        after = load(now, path)
    except PorterError as error:
        branch.not_compared[path] = str(error)
        return
    try:
        before = load(old, path)
    except PorterError as error:
        lost = "the upstream file that it was ported from is no longer available"
        cause = lost if isinstance(error, Stale) else str(error)
        branch.not_compared[path] = f"on {branch.base}, {cause}"
        return
    if before.edits or after.edits:
        branch.edits += edit_changes(path, before, after)
    if path.endswith(".py"):
        branch.skips += skip_changes(path, before, after)
    if before.ruled != after.ruled:
        title = _title(old.has_diffs(path), now.has_diffs(path), before, after)
        comparison = LineMap.between(before.ruled, after.ruled)
        rules = _rules(verdict.rules.get(path), comparison)
        branch.rule_output.append(_file_change(path, title, rules, comparison))


def _title(was_ported: bool, is_ported: bool, before: StoredFile, after: StoredFile) -> str:
    if after.ruled is None:
        return "No longer in upstream"
    if was_ported != is_ported:
        return "Newly ported" if is_ported else "No longer ported"
    return "Changed by the rules" if before.upstream == after.upstream else "Changed upstream"


def _rules(ruled: RulesOutput | PorterError | None, comparison: LineMap) -> list[str]:
    """The rules that wrote the new lines."""
    if not isinstance(ruled, RulesOutput):
        return []
    names = set()
    for rewrite in RuleOutput(ruled, LineMap(None, ())).rewrites():
        for span in rewrite.spans if rewrite.state not in ("kept", "reported") else ():
            lines = range(span.new - 1, span.new - 1 + len(span.after or ()))
            if any(comparison.adding(line) is not None for line in lines):
                names.add(rewrite.rule)
    return sorted(names)


def _file_change(path: str, title: str, rules: list[str], comparison: LineMap) -> FileChange:
    edits = comparison.edits
    spans = joined_context(comparison, range(_MOST_CHANGES))
    added, removed = sum(len(e.lines) for e in edits), sum(e.end - e.start for e in edits)
    return FileChange(path, title, rules, added, removed, spans, max(len(edits) - _MOST_CHANGES, 0))


def _compare_findings(
    branch: BranchChanges,
    old: Workspace,
    paths: Collection[str],
    findings: Sequence[LocatedFinding],
) -> None:
    verdict = check(old, paths, whole=False)
    blocked = [
        finding
        for finding in verdict.findings
        if finding.file not in branch.not_compared or finding.finding != kinds.STALE
    ]
    blocking = [each for each in findings if not each.finding.accepted]
    accepted = [each for each in findings if each.finding.accepted]
    for group, known in (blocking, blocked), (accepted, blocked + verdict.accepted):
        new = set(surplus([each.finding for each in group], known, identity))
        for each in group:
            each.is_new = each.finding in new
    reasons = {identity(each.finding): each.finding.accepted for each in accepted}
    # The gate does not look inside such a file, so its old findings may still be there.
    unread = {each.finding.file for each in findings if each.finding.finding in _STOPS_THE_GATE}
    unread |= {each.finding.file for each in findings} & branch.not_compared.keys()
    gone = surplus(blocked, [each.finding for each in blocking], identity)
    resolved = [each for each in gone if each.file not in unread or each.finding in _STOPS_THE_GATE]
    for each in located(old, verdict, resolved):
        each.finding = replace(each.finding, accepted=reasons.get(identity(each.finding), ""))
        branch.resolved.append(each)
