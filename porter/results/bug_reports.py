"""Bug reports for torch_npu, in Markdown, which a reader without the workspace can act on."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from porter.quoting import clipped, code_block, code_span
from porter.results.causes import FailureGroup
from porter.results.outcomes import Result
from porter.workspace.files import write_atomic
from porter.workspace.layout import Workspace

FOLDER = "bug-reports"
TESTS_LISTED = 20


class Reproduction(NamedTuple):
    group: FailureGroup
    result: Result  # the one that the script is made from
    script: str | None
    output: str
    simulated: bool


def write_bug_reports(
    workspace: Workspace, facts: Mapping[str, str], reproductions: Iterable[Reproduction]
) -> list[Path]:
    """One file for each group. Reports of earlier runs are replaced only by the same group's."""
    versions = [facts.get(name, "") for name in ("pair", "torch_npu-code", "device")]
    versions.append(f"PyTorch's tests at {workspace.settings.upstream.pin or 'an unknown commit'}")
    written = []
    for each in reproductions:
        written.append(workspace.private / FOLDER / f"{each.group.name}.md")
        write_atomic(written[-1], _of_group(each, versions).encode(errors="backslashreplace"))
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


def _of_group(reproduction: Reproduction, versions: Sequence[str]) -> str:
    group, result, script, output, simulated = reproduction
    tests = [each.id for each in group.results[:TESTS_LISTED]]
    if more := len(group.results) - len(tests):
        tests.append(f"and {more:,} more")
    name = code_span(result.test or result.file)
    description = [
        "These tests of PyTorch's own suite fail once they are ported to the NPU:",
        code_block("\n".join(tests)),
        f"This is why {name} points to torch_npu:",
        code_block(re.sub(r"(?<=\.) (?=[A-Z])", "\n", result.evidence)),
    ]
    return bug_report(
        f"{name} fails on the NPU: {code_span(clipped(group.cause, 120))}",
        "\n\n".join(description),
        versions,
        script,
        output,
        simulated=simulated,
    )
