"""A verdict as text, as JSON, and as GitHub Actions annotations."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import asdict

from porter.checks.findings import Finding
from porter.checks.gate import Verdict
from porter.plural import counted


def summary(verdict: Verdict) -> str:
    found = counted(len(verdict.findings), "finding") if verdict.findings else "no findings"
    accepted = f", {len(verdict.accepted):,} accepted" if verdict.accepted else ""
    return f"{counted(len(verdict.rules), 'file')} checked: {found}{accepted}."


def as_text(verdict: Verdict) -> Iterator[str]:
    for finding in verdict.findings:
        yield one_line(f"{finding.place}: {finding.finding}: {_advice(finding)}")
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


def as_annotations(verdict: Verdict, root: Path) -> Iterator[str]:
    """Each is put on the stored diff, which is what a pull request shows."""
    checkout = os.path.realpath(os.environ.get("GITHUB_WORKSPACE") or root)
    for finding in verdict.findings:
        file = os.path.relpath(root / (finding.diff or "porter.toml"), checkout)
        where = f"file={_property(file)},line={finding.diff_line},title={finding.finding}"
        yield f"::error {where}::{_message(f'{finding.place}: {_advice(finding)}')}"
    for note in verdict.notes:
        yield f"::warning title=porter check::{_message(note)}"
    yield summary(verdict)


def one_line(text: str) -> str:
    """With line breaks and terminal controls spelled out."""
    return "".join(sign if sign.isprintable() else ascii(sign)[1:-1] for sign in text)


def _advice(finding: Finding) -> str:
    return f"{finding.cause}. {finding.mend}".rstrip()


def _message(text: str) -> str:
    return one_line(text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"))


def _property(text: str) -> str:
    return _message(text).replace(":", "%3A").replace(",", "%2C")
