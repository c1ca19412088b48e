"""Findings that `[[accept]]` entries in the settings let through."""

from collections.abc import Sequence

from msgspec.structs import replace

from porter.checks.findings import MEANINGS, Finding
from porter.errors import PorterError
from porter.workspace.settings import NAME, Accept, matches, nearest


def validate(entries: Sequence[Accept]) -> None:
    for entry in entries:
        if entry.finding.strip() not in MEANINGS:
            raise PorterError(
                f"{NAME}: unknown finding `{entry.finding}` in [[accept]]. "
                f"Did you mean `{nearest(entry.finding, list(MEANINGS))}`?"
            )


def covers(entry: Accept, path: str) -> bool:
    """Whether an entry names this file, which may be copied from a finding's own line."""
    return matches(entry.file.strip().removeprefix("generated/"), path)


def unused_note(entry: Accept) -> str:
    return (
        f"{NAME}: [[accept]] of {entry.finding} in {entry.file} matches no finding. "
        "Run `porter check --remove-unused`."
    )


def accept(
    findings: Sequence[Finding], entries: Sequence[Accept]
) -> tuple[list[Finding], list[Accept]]:
    """The findings, each with the reason that accepts it, and the entries that accept none."""
    used = set()
    marked = []
    for finding in findings:
        fitting = [
            entry
            for entry in entries
            if entry.finding.strip() == finding.finding
            and entry.match.strip() in finding.cause
            and covers(entry, finding.file)
        ]
        used.update(fitting)
        marked.append(replace(finding, accepted=fitting[0].reason.strip()) if fitting else finding)
    return marked, [entry for entry in entries if entry not in used]
