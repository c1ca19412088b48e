"""Findings that `[[accept]]` entries in the settings let through."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from porter.checks.findings import MEANINGS, Finding
from porter.errors import PorterError
from porter.workspace.settings import BLINDED, NAME, Accept, nearest


def validate(entries: Sequence[Accept]) -> None:
    kinds = [*MEANINGS, BLINDED]
    for entry in entries:
        if entry.finding.strip() not in kinds:
            raise PorterError(
                f"{NAME}: unknown finding `{entry.finding}` in [[accept]]. "
                f"Did you mean `{nearest(entry.finding, kinds)}`?"
            )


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
        fitting = [e for e in entries if e.accepts(finding.finding, finding.file, finding.cause)]
        used.update(fitting)
        marked.append(replace(finding, accepted=fitting[0].reason.strip()) if fitting else finding)
    return marked, [entry for entry in entries if entry not in used]


def sure_to_be_unused(
    idle: Sequence[Accept], paths: Collection[str] | None, unsure: Collection[str]
) -> list[Accept]:
    """The idle entries about the `paths` that were checked (None for all), and no `unsure` one."""
    checked = {path.removeprefix("test/") for path in paths or ()}
    return [
        entry
        for entry in idle
        if entry.finding.strip() != BLINDED  # only `porter test --base` can tell
        if paths is None or entry.file.removeprefix("test/") in checked
        if not any(entry.covers(path) for path in unsure)
    ]
