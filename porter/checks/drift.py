"""Turns the problems that `porter status` shows into findings."""

import re

from porter.checks import findings
from porter.checks.findings import Finding
from porter.patching.conflicts import marker_lines
from porter.porting.status import Problem
from porter.syntax.outline import lines_of
from porter.workspace.conflict_record import ImportConflict, open_conflicts
from porter.workspace.layout import CONFLICTS_SUFFIX, MANUAL_SUFFIX, RULE_SUFFIX, Workspace

# A file that is merely not written to generated/ is no fault: a fresh clone has none.
KINDS = {
    "stale": findings.STALE,
    "damaged": findings.DAMAGED,
    "orphaned": findings.ORPHANED,
    "unported": findings.NOT_PORTED,
    "refused": findings.REFUSED,
    "edited": findings.UNSAVED,
    "conflict": findings.CONFLICT,
}


def imported_conflict(workspace: Workspace, problem: Problem) -> ImportConflict | None:
    """The hunk on record that a problem is about, if it is about one."""
    conflicts = open_conflicts(workspace, problem.path) if problem.kind == "conflict" else []
    return next((each for each in conflicts if problem.cause.startswith(f"{each.source} ")), None)


def as_finding(workspace: Workspace, problem: Problem) -> Finding:
    path, kind = problem.path, KINDS[problem.kind]
    cause, mend = problem.cause, f"Run `{problem.fix}`."
    if not problem.fix:
        cause, _, mend = cause.rpartition(". ") if ". " in cause else (cause, "", "")
    if conflict := imported_conflict(workspace, problem):
        name = f"patches/{path}{CONFLICTS_SUFFIX}"
        lines = lines_of(workspace.read(workspace.root, name))
        wanted = b'"line": %d,' % conflict.line
        at = next((number for number, line in enumerate(lines, 1) if wanted in line), 1)
        return Finding(path, 0, kind, cause, mend, name, at)
    if problem.kind in ("conflict", "edited"):
        markers = marker_lines(workspace.read(workspace.generated, path) or b"")
        return Finding(path, markers[0] if markers else 1, kind, cause, mend)
    names = [path + suffix for suffix in (RULE_SUFFIX, MANUAL_SUFFIX)]
    names = [name for name in names if name in workspace.diff_files]
    for name in names if kind == findings.DAMAGED else ():
        diff = f"patches/{name}"
        if markers := marker_lines(workspace.read(workspace.patches, name) or b""):
            cause = "git left conflict markers in this diff"
            mend = "Run `porter regen`, which merges the two branches."
            return Finding(path, 0, findings.CONFLICT, cause, mend, diff, markers[0])
        if said := re.match(rf"{re.escape(diff)} is damaged: (?:line (\d+): )?(.*)", cause, re.S):
            return Finding(path, 0, kind, said[2], mend, diff, int(said[1] or 1))
    return Finding(path, 0, kind, cause, mend, f"patches/{names[0]}" if names else "")
