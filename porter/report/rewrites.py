"""Lists what the rules did to a file, each thing with its rule and its lines."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence

from porter.analysis.skips import PORTERS_SKIP
from porter.patching import diffs
from porter.patching.edits import Edit
from porter.patching.line_map import LineMap
from porter.porting.rule_cache import RulesOutput
from porter.report.excerpts import texts
from porter.report.model import Rewrite, Span
from porter.rewrite.model import Reference, Skip

# The lines that the rules add where no reference stood, by the words that identify them.
_ADDITIONS = {
    b"npu_support.on_npu": "move-to-npu",
    b"import npu_support": "preamble",
    b"import torch_npu": "preamble",
    b"import transfer_to_npu": "preamble",
}
# Two ways to split a line: with each string as one piece, and with its words apart.
_PIECES = (re.compile(r"""'[^']*'|"[^"]*"|[\w.]+"""), re.compile(r"[\w.]+"))
_REACH = 10  # lines of a long change that are shown on each side of a reference


class RuleOutput:
    """`by_hand` leads from the rules' output to the ported file."""

    def __init__(self, ruled: RulesOutput, by_hand: LineMap) -> None:
        self.ruled, self.by_hand = ruled, by_hand
        edits = diffs.parse(ruled.path, ruled.diff).edits if ruled.diff else []
        self.by_rules = LineMap(ruled.upstream, list(_line_by_line(edits)))

    def rewrites(self) -> Iterator[Rewrite]:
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
                yield Rewrite(rule, "other", "; ".join(lines)[:160], "", "", *self._change(index))
        starts = [self.by_rules.edits[index].start for index in decorators]
        for skip in self.ruled.skips:
            above = decorators[: bisect_right(starts, skip.line - 1)]
            yield from self._of_skip(skip, above[::-1] or decorators)

    def _of_reference(self, reference: Reference) -> Rewrite:
        line, index = reference.line - 1, self.by_rules.removing(reference.line - 1)
        spans, edited = self._line(line) if index is None else self._change(index, line)
        result = reference.why
        if reference.state == "rewritten":
            result = _new_text(reference.text, spans[0], reference.line) if spans else ""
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
            spans, edited = self._change(index)
            if edit.end < skip.line:
                spans += self._line(skip.line - 1)[0]
            yield Rewrite("skips", "skipped", skip.cause, "", skip.test, spans, edited)
            return

    def _line(self, line: int) -> tuple[list[Span], bool]:
        """A line that the rules left, and whether a hand edit changed it."""
        at = self.by_rules.new_row(line)
        shown = texts(self.by_rules.old[line : line + 1])
        span = Span(line + 1, self.by_hand.new_row(at) + 1, shown, None)
        return [span] if shown else [], self.by_hand.removing(at) is not None

    def _change(self, index: int, focus: int | None = None) -> tuple[list[Span], bool]:
        """A change of the rules, and whether a hand edit changed it again."""
        edit, added = self.by_rules.edits[index], self.by_rules.new_range(index)
        removed, lines, skipped = self.by_rules.old[edit.start : edit.end], edit.lines, 0
        if focus is not None and len(removed) > 2 * _REACH:
            skipped = max(focus - edit.start - _REACH, 0)
            part = slice(skipped, skipped + 2 * _REACH)
            removed, lines, added = removed[part], lines[part], added[part]
        first = self.by_hand.new_row(added.start)
        span = Span(edit.start + skipped + 1, first + 1, texts(removed), texts(lines))
        return [span], any(self.by_hand.removing(line) is not None for line in added)


def _line_by_line(edits: Sequence[Edit]) -> Iterator[Edit]:
    """Splits edits into single lines, because neighbours are often the work of different rules."""
    for edit in edits:
        if edit.growth or len(edit.lines) == 1:
            yield edit
        else:
            yield from (Edit(at, at + 1, (line,)) for at, line in enumerate(edit.lines, edit.start))


def _new_text(text: str, span: Span, line: int) -> str:
    """What a reference became. Empty if the code around it changed too."""
    after = span.after or []
    # Decorators and imports are added above a line, so the lines pair up from the bottom.
    at = line - span.old + len(after) - len(span.before)
    if not 0 <= at < len(after):
        return ""
    for pieces in _PIECES:
        old, new = pieces.findall(span.before[line - span.old]), pieces.findall(after[at])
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
