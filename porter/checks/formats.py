"""Writes a verdict as text and as JSON."""

import json
from collections.abc import Iterator

from msgspec.structs import asdict

from porter.checks.findings import Finding
from porter.checks.gate import Verdict
from porter.plural import counted
from porter.quoting import one_line


def summary(verdict: Verdict) -> str:
    found = counted(len(verdict.findings), "finding") if verdict.findings else "no findings"
    accepted = f", {len(verdict.accepted):,} accepted" if verdict.accepted else ""
    return f"{counted(len(verdict.rules), 'file')} checked: {found}{accepted}."


def as_text(verdict: Verdict) -> Iterator[str]:
    yield from map(as_line, verdict.findings)
    yield from map(one_line, verdict.notes)
    yield summary(verdict)


def as_json(verdict: Verdict) -> Iterator[str]:
    document = {
        "format": 1,
        "files": len(verdict.rules),
        "findings": [asdict(finding) for finding in verdict.findings],
        "accepted": [asdict(finding) for finding in verdict.accepted],
        "notes": verdict.notes,
    }
    yield json.dumps(document, indent=2)


def as_line(finding: Finding) -> str:
    return one_line(f"{finding.place}: {finding.finding}: {advice(finding)}")


def advice(finding: Finding) -> str:
    return f"{finding.cause}. {finding.mend}".rstrip()
