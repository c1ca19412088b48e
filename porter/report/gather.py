"""Puts a workspace's diffs, findings and results together into a report."""

from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path

from porter import __version__
from porter.checks.findings import by_seriousness
from porter.checks.gate import Verdict, check
from porter.errors import PorterError
from porter.patching.line_map import LineMap
from porter.plural import counted
from porter.porting.rule_cache import RulesOutput
from porter.report.branch import compare_with_base
from porter.report.edit_changes import hand_edits
from porter.report.finding_lines import located
from porter.report.model import FileSummary, Report
from porter.report.recorded_failures import as_known
from porter.report.result_groups import grouped
from porter.report.rewrites import RuleOutput
from porter.results import known_failures
from porter.results.outcomes import Result, Run
from porter.workspace.git_history import History
from porter.workspace.layout import Workspace
from porter.workspace.stored_diffs import StoredFile, read_stored, read_upstream
from porter.workspace.tracked_files import tracked


def gather(workspace: Workspace, run: Run, base: str | None) -> Report:
    """With a `base`, the report is about the branch. Without one, it is about the whole tree."""
    # A mistyped ref is refused before the long work.
    fork = None if base is None else History(workspace.root, "--base").fork_point(base)
    verdict = check(workspace, tracked(workspace), whole=True)
    findings = located(workspace, verdict, verdict.findings + verdict.accepted)
    settings = workspace.settings
    facts = {
        "Upstream": " ".join(filter(None, [settings.upstream.source, settings.upstream.ref])),
        "torch_npu": settings.torch_npu,
        "porter": __version__,
        "Device": run.facts.get("device", ""),
        "Code of torch_npu": run.facts.get("torch_npu-code", ""),
        "Not tested": run.facts.get("not-tested", ""),
        "Tests chosen by": run.facts.get("partial", ""),
    }
    results = as_known(run.results, workspace.root)
    report = Report(
        facts={name: value for name, value in facts.items() if value},
        notes=list(verdict.notes),
        findings=sorted(findings, key=lambda each: by_seriousness(each.finding)),
        results=grouped(results),
        unfinished=_unfinished(run),
    )
    if recorded := sum(now is not then for now, then in zip(results, run.results, strict=True)):
        report.notes.append(
            f"The results are older than {known_failures.NAME}, which now covers "
            f"{counted(recorded, 'failed test')}. Known failures do not block."
        )
    if base is not None and fork is not None:
        report.branch = compare_with_base(workspace, verdict, report.findings, base, fork)
    else:
        _add_whole_tree(report, workspace, verdict, results)
    return report


def _unfinished(run: Run) -> str:
    missing = run.facts.get("missing-shards")
    causes = [run.facts.get("unfinished"), missing and f"these shards are missing: {missing}"]
    return "; ".join(filter(None, causes))


def diffs_newer_than(workspace: Workspace, results: Path) -> int:
    written = results.stat().st_mtime
    return sum(
        (workspace.patches / name).lstat().st_mtime > written for name in workspace.diff_files
    )


def _add_whole_tree(
    report: Report, workspace: Workspace, verdict: Verdict, results: list[Result]
) -> None:
    outcomes: dict[str, Counter[str]] = defaultdict(Counter)
    for result in results:
        outcomes[result.file][result.outcome] += 1
    with_findings = {each.finding.file for each in report.findings}
    outdated = 0
    for path in sorted(workspace.upstream_files | verdict.rules.keys() | outcomes.keys()):
        stored = _stored(workspace, path)
        by_hand = LineMap(stored.ruled, stored.edits) if stored else LineMap(None, ())
        edits = hand_edits(path, by_hand, range(len(by_hand.edits)))
        report.edits += edits
        ruled = verdict.rules.get(path)
        is_ruled = isinstance(ruled, RulesOutput) and (workspace.has_diffs(path) or not ruled.diff)
        rewrites = []
        if isinstance(ruled, RulesOutput) and is_ruled and (ruled.diff or ruled.references):
            if workspace.has_diffs(path) and not (stored and ruled.gives(stored.ruled)):
                outdated += 1  # its port does not hold what the rules give now
            else:
                origin = workspace.twins.get(path)
                original = read_upstream(workspace, origin) if origin else None
                rewrites = list(RuleOutput(ruled, by_hand, original).rewrites())
                report.rewrites[path] = rewrites
        state = _state(workspace, path, is_ruled)
        if state or edits or rewrites or path in outcomes or path in with_findings:
            states = Counter(rewrite.state for rewrite in rewrites)
            report.files.append(FileSummary(path, state, len(edits), states, outcomes[path]))
    if outdated:
        files = counted(outdated, "file")
        report.notes.append(f"The references leave out {files} with a stale or damaged diff.")


def _stored(workspace: Workspace, path: str) -> StoredFile | None:
    if workspace.has_diffs(path):
        with suppress(PorterError):  # a damaged diff is among the findings
            return read_stored(workspace, path)
    return None


def _state(workspace: Workspace, path: str, is_ruled: bool) -> str:
    if not path.endswith(".py"):
        return ""
    if workspace.has_diffs(path):
        return "edited" if workspace.has_hand_edits(path) else "ruled"
    return "copied" if is_ruled else "left"
