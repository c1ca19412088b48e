"""Where in the stored diffs a line of a ported file is, for a reviewer who sees only those."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import groupby

from msgspec.structs import replace

from porter.checks.findings import Finding
from porter.patching.edits import lines_of
from porter.workspace.layout import MANUAL_SUFFIX, RULE_SUFFIX, Workspace

_NEW_START = re.compile(rb"@@ -\S+ \+(\d{1,9})")


def placed(workspace: Workspace, findings: Iterable[Finding]) -> Iterator[Finding]:
    """In order, each pointing at the nearest change in the last diff of its file."""
    for path, own in groupby(sorted(set(findings)), key=lambda finding: finding.file):
        names = [path + suffix for suffix in (MANUAL_SUFFIX, RULE_SUFFIX)]
        name = next((name for name in names if name in workspace.diff_files), "")
        changes = _changes(workspace.read(workspace.patches, name)) if name else {}
        lines = list(changes)
        for finding in own:
            if finding.diff or not lines:
                yield finding
                continue
            at = bisect_left(lines, finding.line)
            near = min(lines[max(at - 1, 0) : at + 1], key=lambda line: abs(line - finding.line))
            yield replace(finding, diff=f"patches/{name}", diff_line=changes[near])


def _changes(diff: bytes | None) -> dict[int, int]:
    """For each changed line of the new file, the line of the diff that shows it."""
    changes = {}
    line = None
    for number, text in enumerate(lines_of(diff), 1):
        if header := _NEW_START.match(text):
            line = int(header[1])
        elif line is not None:
            if text.startswith((b"+", b"-")):
                changes[line] = number
            line += not text.startswith((b"-", b"\\"))
    return changes
