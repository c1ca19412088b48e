"""Lists what the rules did to a file, each thing with its rule and its lines."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence

from porter.analysis.skips import PORTERS_SKIP
from porter.patching import diffs
from porter.patching.line_map import LineMap
from porter.porting.rule_cache import RulesOutput
from porter.quoting import clipped
from porter.report.excerpts import CONTEXT, around, excerpt, texts
from porter.report.model import Rewrite, Span
from porter.rewrite.model import Reference, Skip

# The lines that the rules add where no reference stood, by the words that identify them.
_ADDITIONS = {
    b"npu_support.on_npu": "move-to-npu",
    b"npu_support.skip_file": "skips",
    b"import npu_support": "preamble",
    b"import torch_npu": "preamble",
    b"import transfer_to_npu": "preamble",
}
# Two ways to split a line: with each string as one piece, and with its words apart.
_PIECES = (re.compile(r"""'[^']*'|"[^"]*"|[\w.]+"""), re.compile(r"[\w.]+"))
_LONGEST = 20  # lines of a change that are shown whole for each reference in it


class RuleOutput:
    """`by_hand` leads from the rules' output to the ported file.

    `original` is upstream's text of an `.expect` file that the rules copy under a new name.
    """

    def __init__(self, ruled: RulesOutput, by_hand: LineMap, original: bytes | None = None) -> None:
        self.ruled, self.by_hand, self.is_copy = ruled, by_hand, original is not None
        if self.is_copy:
            by_rules = LineMap.between(original, ruled.source)
        else:
            edits = diffs.parse(ruled.path, ruled.diff).edits if ruled.diff else []
            by_rules = LineMap(ruled.upstream, edits)
        # Neighbouring lines are often the work of different rules.
        self.by_rules = by_rules.line_by_line()
        self.whole = self.by_rules.then(by_hand)

    def rewrites(self) -> Iterator[Rewrite]:
        if self.is_copy:
            spans = excerpt(self.whole, [around(0, CONTEXT)])
            yield Rewrite("expect", "other", "a copy for the NPU's test class", "", "", spans)
        explained = set()
        for reference in self.ruled.references:
            if reference.state != "kept":
                explained.add(self.by_rules.removing(reference.line - 1))
            yield self._of_reference(reference)
        decorators = []
        for index, edit in enumerate(self.by_rules.edits):
            added = b"".join(edit.lines)
            rules = {rule for words, rule in _ADDITIONS.items() if words in added}
            if PORTERS_SKIP in added:
                decorators.append(index)
            elif not rules and index not in explained:
                rules = {"expect" if self.ruled.path.endswith(".expect") else "other"}
            for rule in sorted(rules):
                lines = [line.strip() for line in texts(edit.lines) if line.strip()]
                text = clipped("; ".join(lines), 160)
                yield Rewrite(rule, "other", text, "", "", *self._shown([index]))
        starts = [self.by_rules.edits[index].start for index in decorators]
        for skip in self.ruled.skips:
            above = decorators[: bisect_right(starts, skip.line - 1)]
            yield from self._of_skip(skip, above[::-1] or decorators)

    def _of_reference(self, reference: Reference) -> Rewrite:
        line, index = reference.line - 1, self.by_rules.removing(reference.line - 1)
        spans, edited = self._shown([] if index is None else [index], line)
        result = reference.why
        if reference.state == "rewritten":
            result = "" if index is None else self._new_text(reference.text, index, line)
        rule, state = reference.rule, reference.state
        return Rewrite(rule, state, reference.text, result, reference.test, spans, edited)

    def _of_skip(self, skip: Skip, decorators: Sequence[int]) -> Iterator[Rewrite]:
        """The skip, unless a hand edit has removed it. It may stand on a fixture of the class."""
        for index in decorators:
            edit, first = self.by_rules.edits[index], self.by_rules.new_starts[index]
            at = next(at for at, line in enumerate(edit.lines, first) if PORTERS_SKIP in line)
            hand_edit = self.by_hand.removing(at)
            if hand_edit is not None and not any(
                PORTERS_SKIP in line for line in self.by_hand.edits[hand_edit].lines
            ):
                return
            spans, edited = self._shown([index], skip.line - 1)
            yield Rewrite("skips", "skipped", skip.cause, "", skip.test, spans, edited)
            return

    def _shown(self, changes: Sequence[int], old_row: int | None = None) -> tuple[list[Span], bool]:
        """Changes of the rules and a row of upstream, beside what the ported file has for them.

        This also tells whether a hand edit has changed any of these lines.
        """
        rows = [row for index in changes for row in self.by_rules.new_range(index)]
        if old_row is None:
            old_row = self.by_rules.edits[changes[0]].start
        else:
            own = self.by_rules.new_row(old_row)
            rows = [*rows, own] if len(rows) <= _LONGEST else [own]
        is_edited = any(self.by_hand.removing(row) is not None for row in rows)
        windows = [around(self.by_hand.new_row(row), 0) for row in rows]
        windows = windows or [around(self.whole.new_row(old_row), 0)]
        return excerpt(self.whole, windows, around(old_row, CONTEXT), _LONGEST), is_edited

    def _new_text(self, text: str, index: int, old_row: int) -> str:
        """What a reference became. Empty if the code around it changed too."""
        edit = self.by_rules.edits[index]
        # Decorators and imports are added above a line, so the lines pair up from the bottom.
        at = old_row - edit.start + edit.growth
        if at < 0:
            return ""
        return _replacement(text, *texts([self.by_rules.old[old_row], edit.lines[at]]))


def _replacement(text: str, before: str, after: str) -> str:
    for pieces in _PIECES:
        old, new = pieces.findall(before), pieces.findall(after)
        if len(old) != len(new):
            old, new = (
                [each for each in old if each not in new],
                [each for each in new if each not in old],
            )
        for was, now in zip(old, new, strict=True) if len(old) == len(new) else ():
            head, found, tail = was.rpartition(text)
            if found and was != now and now.startswith(head) and now.endswith(tail):
                return now[len(head) : len(now) - len(tail)]
    return ""
