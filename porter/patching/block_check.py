"""Checks a merged file: every statement must be under the block that it was meant for.

Indentation gives lines their meaning, so an edit in the right place can still take in a
statement that upstream added below it, or leave that statement without its header.
"""

from bisect import bisect_right
from collections.abc import Iterator

from porter.patching.edits import Edit
from porter.patching.line_map import LineMap
from porter.patching.statement_matching import StatementMatching
from porter.syntax.blocks import BlockTree, Statement

# Where a statement came from: it was there before, or it is this line of this hand edit.
Origin = Statement | tuple[Edit, int]


class _Edited:
    """A file before and after some edits. `edits` has the hand edit behind each, in order."""

    def __init__(self, before: BlockTree, after: BlockTree, edits: list[tuple[Edit, Edit]]) -> None:
        self.before, self.after, self.edits = before, after, edits
        self._lines = LineMap(None, [made for made, _ in edits])
        # A header that an edit only rewrites is still the same block.
        self._rewritten: dict[Statement, Statement] = {after.root: before.root}
        for made, at in zip(self._lines.edits, self._lines.new_starts, strict=True):
            olds = [each for each in before.starting_in(made.start, made.end) if each.body]
            news = [each for each in after.starting_in(at, at + len(made.lines)) if each.body]
            if [each.indent for each in olds] == [each.indent for each in news]:
                self._rewritten.update(zip(news, olds, strict=True))

    def origin(self, statement: Statement) -> Origin:
        if statement in self._rewritten:
            return self._rewritten[statement]
        if (index := self._lines.adding(statement.start)) is not None:
            return self.edits[index][1], statement.start - self._lines.new_starts[index]
        return self.before.at[self._lines.old_line(statement.start + 1) - 1] or self.before.root

    def changed(self) -> Iterator[tuple[Origin, Origin, Edit]]:
        """Each statement that is new or under another block, that block, and the nearest edit."""
        for statement in self.after.statements if self.edits else ():
            origin, holder = self.origin(statement), self.origin(statement.holder)
            if statement.is_comment or (isinstance(origin, Statement) and origin.holder is holder):
                continue
            line = statement.parent.start if statement.is_decorator else statement.start
            nearest = max(0, bisect_right(self._lines.new_starts, line) - 1)
            yield origin, holder, self.edits[nearest][1]


def misplaced_edits(
    matching: StatementMatching,
    edits: list[Edit],
    edited: BlockTree,
    placed: list[tuple[Edit, Edit]],
    merged: BlockTree,
) -> set[Edit]:
    """Those of `edits` that change other blocks in `merged` than they did in `edited`.

    `placed` has the edits that were made to the new file, each with the hand edit that it is.
    """
    made = {edit for _, edit in placed}

    def now(origin: Origin) -> Origin | None:
        if isinstance(origin, Statement):
            return matching.get(origin)
        return origin if origin[0] in made else None

    meant = {
        now(origin): (now(holder), edit)
        for origin, holder, edit in _Edited(matching.old, edited, [(e, e) for e in edits]).changed()
        if edit in made
    }
    wrong = set()
    for origin, holder, edit in _Edited(matching.new, merged, placed).changed():
        if meant.pop(origin, (None,))[0] != holder:
            wrong.add(edit)
    # What is left should have gone under another block, and did not.
    return wrong | {edit for origin, (_, edit) in meant.items() if origin is not None}
