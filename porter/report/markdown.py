"""Writes a report as the summary of a pull request. Users' text is always shown as code."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape
from itertools import groupby
from pathlib import Path

from porter.checks import github
from porter.plural import counted
from porter.quoting import code_block, code_span, one_line
from porter.report.model import (
    FILE_STATES,
    REFERENCE_STATES,
    BranchChanges,
    EditChange,
    FileChange,
    ListChange,
    LocatedFinding,
    Report,
    ResultGroup,
    ShownEdit,
    Span,
)
from porter.results.outcomes import FAILED, LABELS
from porter.syntax.test_ids import join_id

COMMENT_BYTES = 60_000  # GitHub takes 65,536 characters in a comment
_LIST_BYTES = 6_000  # for each list but that of the findings
_MOST_LINES = 80  # of one diff or traceback
_MOST_EDITS = 40  # of one file
_DEVICES = {"sim": " on the simulator, not on hardware", "npu": " on hardware"}


def as_markdown(report: Report, root: Path, room: int = COMMENT_BYTES) -> bytes:
    """What does not fit in `room` bytes is left out in whole blocks, and counted."""
    blocks, size, left_out = [], 0, 0
    for block in _blocks(report, root, room):
        length = len(block.encode()) + 2
        if size + length > room:
            left_out += 1
        else:
            blocks.append(block)
            size += length
    if left_out:
        blocks.append(f"{counted(left_out, 'more section')} did not fit. See the HTML page.")
    return ("\n\n".join(blocks) + "\n").encode()


def _blocks(report: Report, root: Path, room: int) -> Iterator[str]:
    blocking = [each for each in report.findings if not each.finding.accepted]
    failures = [group for group in report.results if group.outcome == FAILED]
    failed = sum(len(group.rows) for group in failures)
    blockers = [
        counted(n, noun) for n, noun in [(len(blocking), "finding"), (failed, "failed test")] if n
    ]
    if report.unfinished:
        blockers.append("an unfinished test run")
    verdict = f"blocked by {' and '.join(blockers)}" if blockers else "nothing blocks this"
    yield f"## Ported tests: {verdict}"
    yield "\n".join([*_totals(report), *(f"- {code_span(note)}" for note in report.notes)])
    yield from _findings(report, root, room)
    if failures:
        yield f"### {counted(failed, 'failed test')}, with {counted(len(failures), 'cause')}"
        yield from map(_failure, failures[:20])
        if failures[20:]:
            yield f"The HTML page has {counted(len(failures) - 20, 'more cause')}."
    yield from _branch(report.branch) if report.branch else _hand_edits(report.edits)


def _findings(report: Report, root: Path, room: int) -> Iterator[str]:
    """They come before all else, but leave some room for the branch's own changes."""
    new = [each for each in report.findings if each.is_new]
    old = [each for each in report.findings if not (each.is_new or each.finding.accepted)]
    new_lines = github.fitted(_finding_lines(new, root), room // 2, "finding")
    room_left = room * 3 // 4 - len("\n".join(new_lines).encode())
    if report.branch:
        room_left -= COMMENT_BYTES // 2
    old_lines = github.fitted(_finding_lines(old, root), room_left, "finding")
    if new:
        yield _titled(counted(len(new), "new finding"), new_lines)
    if old and report.branch:
        yield _folded(
            f"{counted(len(old), 'finding')} from before this branch", ["\n".join(old_lines)]
        )
    elif old:
        yield _titled(counted(len(old), "finding"), old_lines)


def _totals(report: Report) -> Iterator[str]:
    if report.branch:
        files = counted(len(report.branch.files), "ported file")
        yield f"- **Changed since {code_span(report.branch.base)}:** {files}"
    else:
        references: Counter[str] = Counter()
        for file in report.files:
            references.update(file.rewrites)
        yield f"- **Python files:** {_tally(Counter(f.state for f in report.files), FILE_STATES)}"
        yield f"- **CUDA references:** {_tally(references, REFERENCE_STATES)}"
    states = Counter("accepted" if f.finding.accepted else "blocking" for f in report.findings)
    yield f"- **Findings:** {_tally(states, {'blocking': 'blocking', 'accepted': 'accepted'})}"
    yield from _result_totals(report)
    if report.unfinished:
        yield f"- **The test run is not finished:** {code_span(report.unfinished)}"


def _result_totals(report: Report) -> Iterator[str]:
    results = [(group.outcome, row) for group in report.results for row in group.rows]
    for device in sorted({row.device for _, row in results}) or [""]:
        outcomes = Counter(outcome for outcome, row in results if row.device == device)
        yield f"- **Test results{_DEVICES.get(device, '')}:** {_tally(outcomes, LABELS)}"
    if report.branch and (failed := [row.file for outcome, row in results if outcome == FAILED]):
        own = sum(file in report.branch.files for file in failed)
        yield f"- **Failed tests in files that this branch changes:** {own:,} of {len(failed):,}"
    rows = (row for _, row in results if row.patches)
    if patches := Counter(name for row in rows for name in row.patches.split(", ")):
        parts = (f"{code_span(name)} ({counted(n, 'test')})" for name, n in patches.most_common())
        yield f"- **Ran through a patch to torch_npu:** {', '.join(parts)}"


def _finding_lines(findings: Iterable[LocatedFinding], root: Path) -> list[str]:
    lines = []
    for each in findings:
        line = github.list_item(each.finding, root)
        for origin in (each.origins or [])[:1]:
            name = f" {code_span(origin.name)}" if origin.name else ""
            line += f", {'' if origin.certain else 'probably '}from the {origin.kind}{name}"
        if each.finding.accepted:
            line += f", accepted: {code_span(each.finding.accepted)}"
        lines.append(line)
    return lines


def _failure(group: ResultGroup) -> str:
    """The tests of one cause, and the traceback and the command of the first."""
    owners = ", ".join(sorted({row.owner for row in group.rows} - {""}))
    title = f"{counted(len(group.rows), 'test')}: {_html_code(group.cause)}"
    if group.where:
        title += f" at {_html_code(group.where)}"
    if owners:
        title += f", owner: {_html_code(owners)}"
    tests = [f"- {code_span(join_id(row.file, row.test))}" for row in group.rows]
    first = group.details[0]
    parts = ["\n".join(github.fitted(tests, 1_000, "test"))]
    if first.evidence:
        parts.append(f"Evidence: {code_span(first.evidence)}")
    parts += [_fenced("text", (first.traceback or first.message).split("\n")[-30:])]
    return _folded(title, [*parts, "To run the first one again:", _fenced("sh", [first.command])])


def _branch(branch: BranchChanges) -> Iterator[str]:
    def skips(status: str) -> list[str]:
        return [
            f"- {code_span(join_id(s.file, s.test))} {code_span(s.statement)}, by {code_span(s.by)}"
            for s in branch.skips
            if s.status == status
        ]

    resolved = [
        f"- **{finding.finding}** {code_span(finding.file)} {code_span(finding.cause)}"
        + (" (only accepted)" if finding.accepted else "")
        for finding in (each.finding for each in branch.resolved)
    ]
    lists = {
        "Files that cannot be compared": [
            f"- {code_span(path)} {code_span(why)}" for path, why in branch.not_compared.items()
        ],
        "Tests newly skipped": skips("added"),
        "Known failures": list(map(_entry, branch.known_failures)),
        "Accept entries": list(map(_entry, branch.accept)),
        "Other settings": list(map(_entry, branch.settings)),
        "Resolved findings": resolved,
        "Skips removed": skips("removed"),
    }
    for title, lines in lists.items():
        if lines:
            yield _titled(title, github.fitted(lines, _LIST_BYTES, "line"))
    if branch.edits:
        statuses = {status: status for status in ("added", "changed", "removed")}
        yield f"### Hand edits: {_tally(Counter(e.status for e in branch.edits), statuses)}"
    for path, own in groupby(branch.edits, key=lambda change: change.edit.file):
        yield _edits_of_file(path, list(map(_edit_change, own)), is_open=True)
    for title, files in ("Other files", branch.other_files), ("Rule output", branch.rule_output):
        if files:
            yield f"### {title}: {counted(len(files), 'file')}"
            yield from map(_file_change, files)


def _entry(change: ListChange) -> str:
    values = " to ".join(code_span(value) for value in (change.before, change.after) if value)
    return f"- {change.status.capitalize()}: {code_span(change.name)} {values}".rstrip()


def _edit_change(change: EditChange) -> str:
    title = change.status.capitalize()
    if change.old_reason:
        title += f" (the reason was {code_span(change.old_reason)})"
    return _edit(change.edit, title)


def _hand_edits(edits: Sequence[ShownEdit]) -> Iterator[str]:
    if edits:
        yield f"### {counted(len(edits), 'hand edit')}"
    for path, own in groupby(edits, key=lambda edit: edit.file):
        yield _edits_of_file(path, [_edit(edit, "Hand edit") for edit in own], is_open=False)


def _edit(edit: ShownEdit, title: str) -> str:
    where = f"in {code_span(edit.test)}" if edit.test else "at module level"
    return f"{title} {where}: {code_span(edit.reason)}\n\n{_diff(edit.spans)}"


def _edits_of_file(path: str, edits: list[str], *, is_open: bool) -> str:
    parts = edits[:_MOST_EDITS]
    if edits[_MOST_EDITS:]:
        parts.append(f"The HTML page has {counted(len(edits) - _MOST_EDITS, 'more hand edit')}.")
    title = f"{_html_code(path)}: {counted(len(edits), 'hand edit')}"
    return _folded(title, parts, is_open=is_open)


def _file_change(change: FileChange) -> str:
    counts = f"{counted(change.added, 'line')} added, {change.removed:,} removed"
    title = f"{_html_code(change.file)}: {change.title.lower()}, {counts}"
    return _folded(title, [_diff(change.spans)])


def _diff(spans: Sequence[Span]) -> str:
    lines: list[str] = []
    expected = 0
    for span in spans:
        if lines and span.old > expected:
            lines.append(f"@@ line {span.new} @@")
        expected = span.old + len(span.before)
        if span.after is None:
            lines += (f" {text}" for text in span.before)
        else:
            lines += [*(f"-{text}" for text in span.before), *(f"+{text}" for text in span.after)]
    if lines[_MOST_LINES:]:
        lines[_MOST_LINES:] = [f"@@ and {counted(len(lines) - _MOST_LINES, 'more line')} @@"]
    return _fenced("diff", lines)


def _fenced(language: str, lines: Iterable[str]) -> str:
    body = "\n".join(one_line(line.expandtabs()) for line in lines)
    return code_block(body, language)


def _titled(title: str, lines: list[str]) -> str:
    return "\n".join([f"### {title}", "", *lines])


def _folded(title: str, parts: list[str], *, is_open: bool = False) -> str:
    opening = "<details open>" if is_open else "<details>"
    return "\n\n".join([f"{opening}<summary>{title}</summary>", *parts, "</details>"])


def _html_code(text: str) -> str:
    return f"<code>{escape(one_line(text))}</code>"


def _tally(counts: Mapping[str, int], labels: Mapping[str, str]) -> str:
    parts = (f"{counts[key]:,} {label}" for key, label in labels.items() if counts.get(key))
    return ", ".join(parts) or "none"
