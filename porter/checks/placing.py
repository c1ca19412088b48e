"""Where in the stored diffs a line of a ported file is, for a reviewer who sees only those."""

import re

from msgspec.structs import replace

from porter.checks.findings import Finding
from porter.patching.edits import lines_of
from porter.workspace.layout import MANUAL_SUFFIX, RULE_SUFFIX, Workspace

_NEW_START = re.compile(rb"@@ -\S+ \+(\d{1,9})")


def placed(workspace: Workspace, finding: Finding) -> Finding:
    """Point a finding at the nearest change in the last diff of its file."""
    names = [finding.file + suffix for suffix in (MANUAL_SUFFIX, RULE_SUFFIX)]
    name = next((name for name in names if name in workspace.diff_files), None)
    if finding.diff or name is None:
        return finding
    changes = [(float("inf"), True, 1)]
    line = None
    stored = workspace.read(workspace.patches, name) if finding.line else None
    for number, text in enumerate(lines_of(stored), 1):
        if header := _NEW_START.match(text):
            line = int(header[1])
        elif line is not None:
            if text.startswith((b"+", b"-")):
                changes.append((abs(line - finding.line), text.startswith(b"-"), number))
            line += not text.startswith((b"-", b"\\"))
    return replace(finding, diff=f"patches/{name}", diff_line=min(changes)[2])
