"""The report as a pull request summary."""

import re
from collections.abc import Iterator
from html import escape

from porter.checks.formats import one_line
from porter.plural import counted
from porter.report.model import FILE_STATES, REFERENCE_STATES, File, Hunk, Report
from porter.results.outcomes import FAILED, LABELS

LIMIT = 60_000  # GitHub takes 65,536 characters in a comment
SHOWN = 40  # rows of one list
HUNK_ROWS = 60


def as_markdown(report: Report) -> bytes:
    """What does not fit is left out in whole blocks, and counted."""
    blocks, size, left_out = [], 0, 0
    for block in _blocks(report):
        if size + len(block) > LIMIT:
            left_out += 1
        else:
            blocks.append(block)
            size += len(block) + 2
    if left_out:
        blocks.append(f"{counted(left_out, 'more section')} did not fit. See the HTML page.")
    return ("\n\n".join(blocks) + "\n").encode()


def _blocks(report: Report) -> Iterator[str]:
    total = report.total
    yield "## Ported tests"
    lines = [
        f"- **Files:** {_tally(total.files, FILE_STATES)}",
        f"- **CUDA references:** {_tally(total.references, REFERENCE_STATES)}",
    ]
    if total.outcomes:
        where = " on the simulator, not on hardware" * report.simulated
        lines.append(f"- **Results{where}:** {_tally(total.outcomes, LABELS)}")
    yield "\n".join(lines + [f"- {_text(note)}" for note in report.notes])

    findings = [finding for file in report.files for finding in file.findings]
    failing = [finding for finding in findings if not finding.accepted]
    accepted = f", {len(findings) - len(failing):,} accepted" * (failing != findings)
    yield f"### {counted(len(failing), 'finding') if failing else 'No findings'}{accepted}"
    if failing:
        yield _listed([[each.place, each.finding, each.cause] for each in failing])
    failures = [
        [f"{file.path}::{test}", group.cause.partition("\n")[0]]
        for file in report.files
        for group in file.results
        if group.kind == FAILED
        for test in group.members
    ]
    if failures:
        yield f"### {counted(len(failures), 'failed test')}"
        yield _listed(failures)
    yield from _changes(report) if report.base else _hand_edits(report)


def _changes(report: Report) -> Iterator[str]:
    changes = [(file, file.change) for file in report.files if file.change]
    yield f"### {counted(len(changes), 'ported file')} changed since {_text(report.base)}"
    changes.sort(key=lambda each: not any(hunk.reason for hunk in each[1].hunks))
    for file, change in changes:
        if change.note:
            yield f"{_text(file.path)} cannot be compared: {_text(change.note)}"
        else:
            counts = f"{change.kind}, +{change.lines('+')} -{change.lines('-')}"
            yield _folded(file, counts, change.hunks)


def _hand_edits(report: Report) -> Iterator[str]:
    edited = [file for file in report.files if file.hand_edits]
    if edited:
        yield f"### Hand edits in {counted(len(edited), 'file')}"
    for file in edited:
        yield _folded(file, counted(len(file.hand_edits), "hand edit"), file.hand_edits)


def _folded(file: File, counts: str, hunks: list[Hunk]) -> str:
    """Hand edits come first, and open."""
    by_hand = [hunk for hunk in hunks if hunk.reason]
    name = escape(one_line(file.path))
    parts = [f"<details{' open' * bool(by_hand)}><summary><code>{name}</code>: {counts}</summary>"]
    for hunk in by_hand[:SHOWN]:
        parts += [f"Hand edit: {_text(hunk.reason)}", _fenced([hunk])]
    if rest := [hunk for hunk in hunks if not hunk.reason][:SHOWN]:
        parts += ["By the rules, by upstream, or by a hand edit taken out:"] * bool(by_hand)
        parts.append(_fenced(rest))
    if more := len(hunks) - len(by_hand[:SHOWN]) - len(rest):
        parts.append(f"And {counted(more, 'more change')}, on the HTML page.")
    return "\n\n".join([*parts, "</details>"])


def _fenced(hunks: list[Hunk]) -> str:
    lines = []
    for hunk in hunks:
        lines.append(f"@@ {hunk.test or '(module)'} @@")
        lines += (sign + text.expandtabs() for sign, _, text in hunk.rows[:HUNK_ROWS])
        if len(hunk.rows) > HUNK_ROWS:
            lines.append(f"@@ and {counted(len(hunk.rows) - HUNK_ROWS, 'more line')} @@")
    body = "\n".join(map(one_line, lines))
    fence = _fence(body + " ``")
    return f"{fence}diff\n{body}\n{fence}"


def _listed(rows: list[list[str]]) -> str:
    lines = [f"- {' '.join(map(_text, filter(None, row)))}" for row in rows[:SHOWN]]
    more = [f"- and {len(rows) - SHOWN:,} more, on the HTML page"] * (len(rows) > SHOWN)
    return "\n".join(lines + more)


def _tally(counts: dict[str, int], labels: dict[str, str]) -> str:
    parts = (f"{counts[key]:,} {label}" for key, label in labels.items() if counts.get(key))
    return ", ".join(parts) or "none"


def _text(text: str) -> str:
    """As a code span, in which GitHub makes no markup, link, mention or emoji."""
    line = one_line(text)
    fence, space = _fence(line), " " * ("`" in line)
    return f"{fence}{space}{line}{space}{fence}"


def _fence(text: str) -> str:
    """More backticks than `text` has in a row."""
    return "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
