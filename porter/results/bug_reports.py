"""A bug report for torch_npu, in Markdown, for a group of failures that are its fault."""

from collections.abc import Mapping, Sequence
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
        text = _of_group(group, run.facts, upstream)
        write_atomic(written[-1], text.encode(errors="backslashreplace"))
    return written


def bug_report(
    title: str,
    description: str,
    versions: Sequence[str],
    script: str | None,
    output: str,
    *,
    simulated: bool,
) -> str:
    """`title` and `description` are Markdown, so quote any user's text in them.

    `output` is what the script printed when it failed. With no script, it is what else was seen.
    """
    parts = [f"# {title}", description, "## Versions"]
    parts += [code_block("\n".join(filter(None, versions))), "## How to reproduce it"]
    if script is None:
        parts.append("porter could make no script that shows this with only torch and torch_npu.")
    else:
        parts.append("This script needs only torch and torch_npu. porter ran it, and saw it fail.")
        parts.append(code_block(script.strip("\n"), "python"))
    parts += ["## What happens", code_block(output)]
    if simulated:
        parts.append(
            "This was seen on porter's simulator, which runs torch_npu's own host code with CPU "
            "kernels. It has not been confirmed on hardware."
        )
    return "\n\n".join(parts) + "\n"


def _of_group(group: FailureGroup, facts: Mapping[str, str], upstream: str) -> str:
    first = group.results[0]
    tests = [result.id for result in group.results[:TESTS_LISTED]]
    if more := len(group.results) - len(tests):
        tests.append(f"and {more:,} more")
    versions = [facts.get(name, "") for name in ("pair", "torch_npu-code", "device")]
    return bug_report(
        f"{code_span(first.test or first.file)} fails on the NPU: {code_span(group.cause[:120])}",
        "These tests of PyTorch's own suite fail once they are ported to the NPU:\n\n"
        + code_block("\n".join(tests)),
        [*versions, f"PyTorch's tests at {upstream}"],
        None,
        first.traceback or first.message,
        simulated=first.place.device == "sim",
    )
