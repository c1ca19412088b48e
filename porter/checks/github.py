"""Findings for GitHub Actions: annotations, and a list for the job summary with links to lines."""

import os
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from porter.checks.findings import Finding, by_seriousness
from porter.checks.formats import advice, as_line, summary
from porter.checks.gate import Verdict
from porter.plural import counted
from porter.quoting import code_span, one_line

SHOWN = 10  # GitHub shows this many annotations of each level for a step
SUMMARY_BYTES = 1_000_000  # it drops a step's summary of more than 1 MiB


def job_summary_file() -> str:
    return os.environ.get("GITHUB_STEP_SUMMARY", "")


def annotations(verdict: Verdict, root: Path) -> Iterator[str]:
    """The most serious findings, each on its stored diff, which is what a pull request shows."""
    findings = sorted(verdict.findings, key=by_seriousness)
    for finding in findings[:SHOWN]:
        file = _property(_in_checkout(finding, root))
        where = f"file={file},line={finding.diff_line},title={finding.finding}"
        yield f"::error {where}::{_message(f'{finding.place}: {advice(finding)}')}"
    if rest := findings[SHOWN:]:
        yield (
            f"::notice title=porter check::And {counted(len(rest), 'more finding')}. GitHub shows "
            f"only {SHOWN}. The job summary and the log list all {len(findings):,}."
        )
        # The runner takes `##[` for a command anywhere in a plain line.
        yield from (as_line(finding).replace("##[", "## [") for finding in rest)
    notes = verdict.notes
    if len(notes) > SHOWN:
        notes = [*notes[: SHOWN - 1], "\n".join(notes[SHOWN - 1 :])]
    yield from (f"::warning title=porter check::{_message(note)}" for note in notes)
    yield summary(verdict)


def write_job_summary(verdict: Verdict, root: Path) -> None:
    """Lists every finding. The list is folded if the annotations already show them all."""
    if not (job_summary_file() and verdict.findings):
        return
    findings = sorted(verdict.findings, key=by_seriousness)
    lines = fitted([list_item(finding, root) for finding in findings], SUMMARY_BYTES, "finding")
    opening = "<details open>" if len(findings) > SHOWN else "<details>"
    title = f"<summary>porter check: {counted(len(findings), 'finding')}</summary>"
    with open(job_summary_file(), "a", encoding="utf-8") as file:
        file.write("\n".join([opening + title, "", *lines, "", "</details>", "", ""]))


def list_item(finding: Finding, root: Path) -> str:
    """A line of Markdown. In a workflow, the place is a link to the line of the stored diff."""
    place = code_span(finding.place)
    names = ("GITHUB_SERVER_URL", "GITHUB_REPOSITORY", "GITHUB_SHA")
    server, repository, commit = (os.environ.get(name) for name in names)
    if server and repository and commit:
        path = quote(os.fsencode(_in_checkout(finding, root)))
        place = f"[{place}]({server}/{repository}/blob/{commit}/{path}#L{finding.diff_line})"
    return f"- **{finding.finding}** {place} {code_span(finding.cause)}"


def fitted(lines: list[str], room: int, noun: str) -> list[str]:
    """As many lines of a list as fit in `room` bytes, and one that counts the rest."""
    for at, line in enumerate(lines):
        room -= len(line.encode()) + 1
        if room < 0:
            return [*lines[:at], f"- And {counted(len(lines) - at, f'more {noun}')}."]
    return lines


def _in_checkout(finding: Finding, root: Path) -> str:
    checkout = os.path.realpath(os.environ.get("GITHUB_WORKSPACE") or root)
    return os.path.relpath(root / (finding.diff or "porter.toml"), checkout)


def _message(text: str) -> str:
    return one_line(text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"))


def _property(text: str) -> str:
    return _message(text).replace(":", "%3A").replace(",", "%2C")
