"""The report as one HTML page that needs nothing else."""

import base64
import hashlib
import json
from importlib.resources import files
from string import Template

import msgspec

from porter.report.model import FILE_STATES, REFERENCE_STATES, File, Report
from porter.results.outcomes import LABELS


def as_html(report: Report) -> bytes:
    """The list is drawn from an index. A file's own data is parsed only when it is opened."""
    page, style, script = (
        files("porter.report").joinpath(f"page.{kind}").read_text(encoding="utf-8")
        for kind in ("html", "css", "js")
    )
    index = msgspec.structs.asdict(report) | {
        "files": [_summary(file) for file in report.files],
        "labels": {"files": FILE_STATES, "references": REFERENCE_STATES, "outcomes": LABELS},
    }
    data = [_embedded("index", index)]
    data += (_embedded(f"file-{number}", file) for number, file in enumerate(report.files))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    html = Template(page).substitute(
        style=style, script=script, digest=digest, data="\n".join(data)
    )
    return html.encode()


def _summary(file: File) -> dict[str, object]:
    rules = sorted({rule for hunk in file.generated for rule in hunk.rules})
    words = [
        *(text for hunk in file.hand_edits for text in (hunk.test, hunk.reason)),
        *(text for each in file.findings for text in (each.finding, each.cause, each.accepted)),
        *(text for each in file.skips + file.reported for text in (each.kind, each.cause)),
        *(hunk.test for hunk in file.generated),
        *(text for each in file.results if each.kind == "failed" for text in each.members),
        *(each.cause for each in file.results),
    ]
    change = file.change
    return {
        "path": file.path,
        "folder": file.folder,
        "words": "\n".join(dict.fromkeys(words)),
        "rules": rules,
        "edits": len(file.hand_edits),
        "generated": len(file.generated),
        "findings": sum(not finding.accepted for finding in file.findings),
        "accepted": sum(bool(finding.accepted) for finding in file.findings),
        "skips": sum(len(group.members) for group in file.skips),
        "reported": file.references.get("reported", 0),
        "outcomes": file.outcomes,
        "change": change and [change.kind, change.lines("+"), change.lines("-")],
    }


def _embedded(name: str, value: object) -> str:
    """With no `<` in it, nothing that a user wrote can end the element."""
    text = json.dumps(msgspec.to_builtins(value), separators=(",", ":")).replace("<", "\\u003c")
    return f'<script type="application/json" id="{name}">{text}</script>'
