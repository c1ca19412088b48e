"""Putting a workspace's diffs, findings and results together into a report."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from porter import __version__
from porter.checks.gate import Verdict, check
from porter.porting.rule_cache import Ruled
from porter.porting.status import tracked
from porter.report import hunks
from porter.report.base import Base
from porter.report.changes import change_since
from porter.report.model import File, Folder, Group, Report
from porter.results.outcomes import LABELS, PASSED, PASSES, Result, Run
from porter.workspace.layout import Workspace

MESSAGE_LENGTH = 400


def gather(workspace: Workspace, run: Run, base_ref: str | None) -> Report:
    verdict = check(workspace, tracked(workspace), whole=True)
    files = {path: _file(path, verdict) for path in verdict.rules}
    for finding in verdict.findings + verdict.accepted:
        files[finding.file].findings.append(finding)
    results = defaultdict(list)
    for result in run.results:
        results[result.file].append(result)
    for path, own in results.items():
        _add_results(files.setdefault(path, File(path)), own)
    if base_ref is not None:
        with Base(workspace, base_ref) as base:
            for path in base.touched():
                files.setdefault(path, File(path)).change = change_since(base, path)

    total, folders = _coverage(workspace, files, verdict)
    settings = workspace.settings
    facts = {
        "upstream": " ".join(filter(None, [settings.upstream.source, settings.upstream.ref])),
        "torch_npu": settings.torch_npu,
        "porter": __version__,
        "device": run.facts.get("device", ""),
    }
    return Report(
        facts={name: value for name, value in facts.items() if value},
        notes=verdict.notes,
        base=base_ref or "",
        simulated=any(result.place.device == "sim" for result in run.results),
        total=total,
        folders=folders,
        files=[file for path, file in sorted(files.items()) if _has_news(file)],
    )


def diffs_newer_than(workspace: Workspace, results: Path) -> int:
    written = results.stat().st_mtime
    return sum(
        (workspace.patches / name).lstat().st_mtime > written for name in workspace.diff_files
    )


def _file(path: str, verdict: Verdict) -> File:
    file, ruled, stored = File(path), verdict.rules[path], verdict.stored.get(path)
    if stored and stored.manual:
        file.hand_edits = list(hunks.with_context(stored.manual.hunks))
    if isinstance(ruled, Ruled):
        file.generated = list(hunks.by_rule(ruled))
        file.references = Counter(reference.state for reference in ruled.references)
        lifted = tuple(f"{hunk.test}::" for hunk in file.hand_edits if hunks.lifts_a_skip(hunk))
        skips = (skip for skip in ruled.skips if not f"{skip.test}::".startswith(lifted))
        file.skips = _grouped(("", skip.cause, skip.test) for skip in skips)
        file.reported = _grouped(
            (each.text, each.why, f"line {each.line}{each.test and ', '}{each.test}")
            for each in ruled.references
            if each.state == "reported"
        )
    return file


def _add_results(file: File, results: list[Result]) -> None:
    file.outcomes = Counter(result.outcome for result in results)
    groups = _grouped(
        (each.outcome, "" if each.outcome in PASSES else _gist(each), each.test or "(the file)")
        for each in results
        if each.outcome != PASSED
    )
    file.results = sorted(groups, key=lambda group: -list(LABELS).index(group.kind))


def _gist(result: Result) -> str:
    message = result.message.strip()
    return message if len(message) <= MESSAGE_LENGTH else message[:MESSAGE_LENGTH] + " ..."


def _grouped(entries: Iterable[tuple[str, str, str]]) -> list[Group]:
    """The largest group first."""
    members = defaultdict(list)
    for kind, cause, member in entries:
        members[kind, cause].append(member)
    groups = [Group(kind, cause, names) for (kind, cause), names in members.items()]
    return sorted(groups, key=lambda group: -len(group.members))


def _has_news(file: File) -> bool:
    shown = (file.hand_edits, file.generated, file.findings, file.reported, file.outcomes)
    return any(shown) or file.change is not None


def _coverage(
    workspace: Workspace, files: dict[str, File], verdict: Verdict
) -> tuple[Folder, list[Folder]]:
    total = Folder("all")
    folders: dict[str, Folder] = {}
    for path in workspace.upstream_files | files.keys():
        if not path.endswith(".py"):
            continue
        file = files.get(path) or File(path)
        if workspace.has_diffs(path):
            state = "edited" if workspace.has_hand_edits(path) else "ruled"
        else:
            state = "copied" if path in verdict.stored and not file.generated else "left"
        for folder in total, folders.setdefault(file.folder, Folder(file.folder)):
            folder.files = Counter(folder.files) + Counter([state])
            folder.references = Counter(folder.references) + Counter(file.references)
            folder.outcomes = Counter(folder.outcomes) + Counter(file.outcomes)

    def weight(folder: Folder) -> tuple[int, int, str]:
        return -sum(folder.references.values()), -sum(folder.files.values()), folder.name

    return total, sorted(folders.values(), key=weight)
