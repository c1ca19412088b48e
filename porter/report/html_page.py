"""Writes a report as one HTML page that loads nothing else."""

import base64
import hashlib
import json
import re
from graphlib import TopologicalSorter
from importlib.resources import files
from string import Template

import msgspec
from msgspec.structs import replace

from porter.checks.findings import MEANINGS
from porter.report import meanings
from porter.report.model import FILE_STATES, REFERENCE_STATES, Report
from porter.results.outcomes import LABELS

_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w.]+)";\n', re.MULTILINE)
_STYLES = ("theme.css", "layout.css", "lists.css", "coverage.css", "code.css")


def as_html(report: Report) -> bytes:
    """The large lists are in blocks of their own, which the page parses when it shows them."""
    results = [replace(group, details=[]) for group in report.results]
    blocks = {
        "report": replace(report, results=results, edits=[], rewrites={}),
        "labels": {
            "files": FILE_STATES,
            "references": REFERENCE_STATES,
            "outcomes": LABELS,
        },
        "meanings": {
            "findings": MEANINGS,
            "owners": meanings.OWNERS,
            "actions": meanings.ACTIONS,
            "rules": meanings.of_rules(),
        },
        "edits": report.edits,
        "rewrites": report.rewrites,
        **{f"details-{group.name}": group.details for group in report.results if group.details},
    }
    script = _script()
    html = Template(_read("page.html")).substitute(
        style="\n".join(map(_read, _STYLES)),
        script=script,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data="\n".join(_embedded(name, value) for name, value in blocks.items()),
    )
    return html.encode()


def _read(name: str) -> str:
    return files("porter.report").joinpath("page").joinpath(name).read_text(encoding="utf-8")


def _script() -> str:
    """The page's modules joined into one, each after those that it imports."""
    imports: dict[str, list[str]] = {}
    names = ["main.js"]
    for name in names:
        if name not in imports:
            imports[name] = _IMPORT.findall(_read(name))
            names += imports[name]
    order = TopologicalSorter(imports).static_order()
    return "\n".join(_IMPORT.sub("", _read(name)) for name in order)


def _embedded(name: str, value: object) -> str:
    """With no `<` in it, nothing that a user wrote can end the element."""
    # Unlike msgspec, json takes the lone surrogates of a file name that is not UTF-8.
    text = json.dumps(msgspec.to_builtins(value), separators=(",", ":"), check_circular=False)
    safe = text.replace("<", "\\u003c")
    return f'<script type="application/json" id="data-{name}">{safe}</script>'
