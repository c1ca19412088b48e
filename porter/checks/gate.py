"""Checking a workspace's files from end to end."""

from collections import defaultdict
from collections.abc import Collection

from msgspec import Struct

from porter.checks import accept, drift, guards
from porter.checks.content import examine
from porter.checks.diff_lines import placed
from porter.checks.findings import Finding
from porter.checks.undefined_names import find_undefined
from porter.errors import PorterError
from porter.porting.rule_cache import Ruled, run_rules
from porter.porting.status import survey
from porter.rewrite import api
from porter.workspace.layout import Workspace
from porter.workspace.ledger import Ledger
from porter.workspace.parallel import on_every_core
from porter.workspace.settings import NAME
from porter.workspace.stored_diffs import Stored, load, version_note


class Verdict(Struct, frozen=True):
    rules: dict[str, Ruled | PorterError]  # for every file that was checked
    stored: dict[str, Stored]  # for those whose diffs apply
    findings: list[Finding]  # that fail the check
    accepted: list[Finding]
    notes: list[str]


def check(workspace: Workspace, paths: Collection[str], *, whole: bool) -> Verdict:
    """`whole` says that `paths` is all there is, so that a setting about no file can be told."""
    settings = workspace.settings
    accept.validate(settings.accept)
    api.table(settings.torch_npu)  # an unknown release is one error, not one for each file
    rules = run_rules(workspace, paths)
    found = []
    states = defaultdict(set)
    for problem in survey(workspace, rules, Ledger(workspace)):
        if problem.kind in drift.KINDS:
            found.append(drift.as_finding(workspace, problem))
            states[problem.path].add(problem.kind)

    stored, jobs = {}, []
    for path, ruled in rules.items():
        if isinstance(ruled, PorterError):
            continue
        try:
            texts = stored[path] = load(workspace, path)
        except PorterError:
            continue  # the survey has said why
        if states[path] & {"unported", "conflict"}:
            continue
        final = workspace.read(workspace.generated, path) if "edited" in states[path] else None
        final = texts.final if final is None else final
        left = guards.hiding(ruled.references) if ruled.gives(final) else None
        if final is not None and (left or final != texts.upstream):
            jobs.append((path, texts.upstream or b"", final, settings.options(path), left))
    jobs.sort(key=lambda job: -len(job[2]))
    readable = {}
    for (faults, is_python), job in zip(
        on_every_core(examine, jobs, "checking"), jobs, strict=True
    ):
        found += faults
        if is_python:
            readable[job[0]] = job[1:3]
    found += find_undefined(readable)

    marked, idle = accept.accept(list(placed(workspace, found)), settings.accept)
    notes = [
        f"{NAME}: [[accept]] of {entry.finding} in {entry.file} matches no finding. Remove it."
        for entry in idle
        if whole or entry.file.removeprefix("test/") in {p.removeprefix("test/") for p in paths}
    ]
    if any("stale" in kinds for kinds in states.values()):
        notes += filter(None, [version_note(workspace)])
    failing = [finding for finding in marked if not finding.accepted]
    return Verdict(rules, stored, failing, [each for each in marked if each.accepted], notes)
