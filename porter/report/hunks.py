"""Diffs as rows to show: hand edits with their context, generated changes with their rules."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from porter.patching import diffs
from porter.patching.edits import Edit, join_reasons, lines_of
from porter.patching.hand_edits import positions
from porter.porting.rule_cache import Ruled
from porter.report.model import Hunk, Row
from porter.syntax.outline import enclosing

_SKIP = "npu_support.skip_npu("
# The lines that the rewriter adds where no reference stood, by what gives each away.
_ADDITIONS = {
    _SKIP.encode(): "skips",
    b"npu_support.on_npu": "move-to-npu",
    b"import npu_support": "preamble",
    b"import torch_npu": "preamble",
    b"import transfer_to_npu": "preamble",
}


def _rows(sign: str, first: int, lines: Sequence[bytes]) -> list[Row]:
    texts = (line.decode("utf-8-sig", "replace").rstrip("\r\n") for line in lines)
    return [(sign, number, text) for number, text in enumerate(texts, first + 1)]


def with_context(hunks: Sequence[diffs.Hunk]) -> Iterator[Hunk]:
    growth = 0
    for hunk in hunks:
        rows: list[Row] = []
        done = hunk.start
        for edit in hunk.edits:
            first, last = edit.start - hunk.start, edit.end - hunk.start
            rows += _rows(" ", done + growth, hunk.before[done - hunk.start : first])
            rows += _rows("-", edit.start, hunk.before[first:last])
            rows += _rows("+", edit.start + growth, edit.lines)
            done, growth = edit.end, growth + edit.growth
        rows += _rows(" ", done + growth, hunk.before[done - hunk.start :])
        test = enclosing(edit.test for edit in hunk.edits)
        yield Hunk(rows, test, join_reasons(edit.reason for edit in hunk.edits))


def lifts_a_skip(hunk: Hunk) -> bool:
    """Whether a hand edit takes away a skip that the rules added."""
    return {sign for sign, _, text in hunk.rows if _SKIP in text} - {" "} == {"-"}


def by_rule(ruled: Ruled) -> Iterator[Hunk]:
    """Each generated change, with the rules that had a hand in it."""
    if not ruled.diff:
        return
    old = lines_of(ruled.upstream)
    rules, tests = defaultdict(set), {skip.line: skip.test for skip in ruled.skips}
    for reference in ruled.references:
        tests[reference.line] = reference.test
        if reference.state == "rewritten":
            rules[reference.line].add(reference.rule)
    for edit, at in positions(list(_line_by_line(diffs.parse(ruled.path, ruled.diff).edits))):
        span = range(edit.start + 1, edit.end + 1)
        names = {rule for line in span for rule in rules.get(line, ())}
        added = b"".join(edit.lines)
        names |= {name for sign, name in _ADDITIONS.items() if sign in added}
        nearby = span or range(edit.start + 1, edit.start + 8) if names != {"preamble"} else ()
        test = next((tests[line] for line in nearby if line in tests), "")
        rows = _rows("-", edit.start, old[edit.start : edit.end]) + _rows("+", at, edit.lines)
        other = "expect" if ruled.path.endswith(".expect") else "other"
        yield Hunk(rows, test, rules=sorted(names) or [other])


def _line_by_line(edits: Sequence[Edit]) -> Iterator[Edit]:
    """Neighbouring lines are often the work of different rules."""
    for edit in edits:
        if edit.growth:
            yield edit
        else:
            yield from (Edit(at, at + 1, (line,)) for at, line in enumerate(edit.lines, edit.start))
