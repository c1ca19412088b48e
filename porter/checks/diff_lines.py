"""Where in the stored diffs a line of a ported file is, for a reviewer who sees only those."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import groupby

from msgspec.structs import replace

from porter.checks.findings import Finding
from porter.patching import diffs
from porter.workspace.layout import MANUAL_SUFFIX, RULE_SUFFIX, Workspace


def placed(workspace: Workspace, findings: Iterable[Finding]) -> Iterator[Finding]:
    """In order, each pointing at the nearest change in the last diff of its file."""
    for path, own in groupby(sorted(set(findings)), key=lambda finding: finding.file):
        names = [path + suffix for suffix in (MANUAL_SUFFIX, RULE_SUFFIX)]
        name = next((name for name in names if name in workspace.diff_files), "")
        changes = _changes(workspace, path, name) if name else {}
        lines = list(changes)
        for finding in own:
            if finding.diff or not lines:
                yield finding
                continue
            at = bisect_left(lines, finding.line)
            near = min(lines[max(at - 1, 0) : at + 1], key=lambda line: abs(line - finding.line))
            yield replace(finding, diff=f"patches/{name}", diff_line=changes[near])


def _changes(workspace: Workspace, path: str, name: str) -> dict[int, int]:
    try:
        return diffs.changed_lines(path, workspace.read(workspace.patches, name) or b"")
    except diffs.Damaged:  # that is a finding of its own
        return {}
