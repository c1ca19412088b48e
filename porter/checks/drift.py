"""Diffs that are out of step with upstream, the rules or generated/, as findings."""

import re

from porter.checks import findings
from porter.checks.findings import Finding
from porter.patching.conflicts import marker_lines
from porter.porting.status import Problem
from porter.workspace.layout import MANUAL_SUFFIX, RULE_SUFFIX, Workspace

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


def as_finding(workspace: Workspace, problem: Problem) -> Finding:
    path, kind = problem.path, KINDS[problem.kind]
    cause, mend = problem.cause, f"Run `{problem.fix}`."
    if not problem.fix:
        cause, _, mend = cause.rpartition(". ") if ". " in cause else (cause, "", "")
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
