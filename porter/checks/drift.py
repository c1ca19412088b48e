"""Turns the problems that `porter status` shows into findings."""

from porter.checks import findings
from porter.checks.findings import Finding
from porter.patching.conflicts import marker_lines
from porter.patching.diffs import DamagedDiff
from porter.porting.status import Problem
from porter.syntax.outline import lines_of
from porter.workspace.conflict_record import load_conflicts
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


def as_finding(workspace: Workspace, problem: Problem) -> Finding:
    path, kind = problem.path, KINDS[problem.kind]
    cause, mend = problem.cause, f"Run `{problem.fix}`."
    if not problem.fix:
        cause, _, mend = cause.rpartition(". ") if ". " in cause else (cause, "", "")
    if conflict := problem.conflict:
        name = f"patches/{path}{CONFLICTS_SUFFIX}"
        lines = lines_of(workspace.read(workspace.root, name))
        starts = [n for n, line in enumerate(lines, 1) if line.lstrip().startswith(b'"line":')]
        at = dict(zip(load_conflicts(workspace, path), starts, strict=False)).get(conflict, 1)
        return Finding(path, 0, kind, cause, mend, name, at)
    if problem.kind in ("conflict", "edited"):
        markers = marker_lines(workspace.read(workspace.generated, path) or b"")
        return Finding(path, markers[0] if markers else 1, kind, cause, mend)
    names = [path + suffix for suffix in (RULE_SUFFIX, MANUAL_SUFFIX)]
    diffs = [f"patches/{name}" for name in names if name in workspace.diff_files]
    for diff in diffs if kind == findings.DAMAGED else ():
        if markers := marker_lines(workspace.read(workspace.root, diff) or b""):
            cause = "git left conflict markers in this diff"
            mend = "Run `porter regen`, which merges the two branches."
            return Finding(path, 0, findings.CONFLICT, cause, mend, diff, markers[0])
        if isinstance(error := problem.error, DamagedDiff) and error.name == diff:
            return Finding(path, 0, kind, error.cause, error.mend, diff, error.line or 1)
    return Finding(path, 0, kind, cause, mend, diffs[0] if diffs else "")
