"""A bug report for torch_npu, in Markdown, for a group of failures that are its fault."""

import re
from collections.abc import Mapping
from pathlib import Path

from porter.quoting import code_block, code_span
from porter.results import causes
from porter.results.causes import FailureGroup
from porter.results.outcomes import Run
from porter.results.owners import TORCH_NPU
from porter.workspace.files import write_atomic
from porter.workspace.layout import Workspace

FOLDER = "bug-reports"
TESTS_LISTED = 20


def write_bug_reports(workspace: Workspace, run: Run) -> list[Path]:
    """One file for each group. Reports of earlier runs are replaced only by the same group's."""
    upstream = workspace.settings.upstream.pin or "an unknown commit"
    written = []
    for group in causes.group(result for result in run.results if result.owner == TORCH_NPU):
        written.append(workspace.private / FOLDER / f"{group.name}.md")
        text = bug_report(group, run.facts, upstream)
        write_atomic(written[-1], text.encode(errors="backslashreplace"))
    return written


def bug_report(group: FailureGroup, facts: Mapping[str, str], upstream: str) -> str:
    first = group.results[0]
    tests = [result.id for result in group.results[:TESTS_LISTED]]
    if more := len(group.results) - len(tests):
        tests.append(f"and {more:,} more")
    versions = [facts.get("pair", ""), facts.get("device", ""), f"PyTorch's tests at {upstream}"]
    if off := facts.get("patches-off"):
        versions.append(f"runtime patches off: {off}")
    parts = [
        f"# {code_span(first.test or first.file)} fails on the NPU: {code_span(group.cause[:120])}",
        "A test of PyTorch's own suite fails once it is ported to the NPU.",
        "## Versions",
        code_block("\n".join(filter(None, versions))),
        "## How to reproduce it",
        code_block(first.rerun or first.id),
        "## What happens",
        code_block(first.traceback or first.message),
        "## Why this points to torch_npu",
        code_block(re.sub(r"(?<=\.) (?=[A-Z])", "\n", first.evidence)),
    ]
    if first.place.device == "sim":
        parts.append(
            "This was seen on porter's simulator, which runs torch_npu's own host code with CPU "
            "kernels. It has not been confirmed on hardware. If the failure is about computed "
            "values, or about the words of a kernel's error, confirm it there first."
        )
    if len(group.results) > 1:
        parts += ["## Tests that fail in the same way", code_block("\n".join(tests))]
    return "\n\n".join(parts) + "\n"
