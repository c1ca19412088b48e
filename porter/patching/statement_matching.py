"""Finds what became of a statement in a new version of its file.

A statement is the same only in the same test and under the same blocks. Where a block holds
several equal statements, the statements around them must tell them apart beyond doubt.
"""

from collections import defaultdict
from collections.abc import Hashable
from difflib import SequenceMatcher
from functools import cache

from porter.patching.scope_matching import ALIKE, MARGIN, ScopeMatching, likeness
from porter.patching.sequence_matching import (
    MOST_TWINS,
    SAME_LINES,
    TWINS,
    SequenceMatching,
    Unmatched,
)
from porter.syntax.blocks import BlockTree, Statement
from porter.syntax.outline import indent_of

OTHER_BLOCK = "the blocks around it changed"


class StatementMatching:
    def __init__(self, old: BlockTree, new: BlockTree, scopes: ScopeMatching) -> None:
        self.old, self.new, self.scopes = old, new, scopes
        self.same_upstream = scopes.same_upstream  # then no statement has moved
        self._found: dict[Statement, Statement | str] = {old.root: new.root}
        self._siblings = cache(_sibling_sequences)
        self._aligned = cache(_aligned)
        self._lines = cache(_line_sequences)
        self._by_code = cache(_by_code)

    def statement(self, old: Statement) -> Statement:
        """The counterpart of an old statement. Raises Unmatched."""
        if old not in self._found:
            try:
                self._found[old] = self._search(old)
            except Unmatched as cause:
                self._found[old] = str(cause)
        if isinstance(found := self._found[old], str):
            raise Unmatched(found)
        return found

    def get(self, old: Statement) -> Statement | None:
        try:
            return self.statement(old)
        except Unmatched:
            return None

    def block(self, old: Statement) -> Statement:
        """The counterpart of a block's header, if the body still runs under the same condition."""
        if old.scope is not None:
            return self.statement(old)
        self.block(old.parent)
        new = self.get(old)
        if new is None or not (new.key == old.key or self.same_upstream):
            raise Unmatched(OTHER_BLOCK)
        return new

    def line(self, at: int) -> int:
        """Where a line that is not blank is now, with the same text."""
        old = self.old.at[at]
        assert old is not None
        new = self.statement(old)
        if old.lines == new.lines:
            return at - old.start + new.start
        lines = self._lines(old, new)
        found = lines.match(at - old.start)
        if not any(lines.agreement(at - old.start, found)):
            raise Unmatched(SAME_LINES)
        return new.start + found

    def is_gone(self, old: Statement) -> bool:
        """Whether upstream changed or deleted a statement, as opposed to moving it."""
        if old.scope is not None:
            return self.scopes.counterpart(old.scope) is None
        olds, news = self._namesakes(old)
        return len(news) < len(olds)

    def _namesakes(self, old: Statement) -> tuple[list[Statement], list[Statement]]:
        """The statements with this code in any block of its test, before and now."""
        owners = old.owner, self.statement(old.owner)
        return self._by_code(owners[0])[old.code], self._by_code(owners[1])[old.code]

    def _search(self, old: Statement) -> Statement:
        if old.scope is not None:
            return self._scope(old, old.scope)
        parents = old.parent, self.block(old.parent)
        decorates = old.siblings is old.parent.decorators
        siblings = parents[1].decorators if decorates else parents[1].body
        if self.same_upstream:
            if (index := self._aligned(*parents, decorates).get(old.index)) is None:
                raise Unmatched(SAME_LINES)
            return siblings[index]
        sequences = self._siblings(*parents, decorates)
        if not sequences.places[1][old.key]:
            if not self.is_gone(old):
                raise Unmatched(OTHER_BLOCK)
            return _reworded(old, siblings, sequences)

        def inside(ours: int, theirs: int) -> float:
            return likeness(_contents(old.siblings[ours]), _contents(siblings[theirs]))

        new = siblings[sequences.match(old.index, inside if old.body else None)]
        if not sequences.is_unchanged:
            self._rule_out_other_blocks(old, new, sequences)
        return new

    def _scope(self, old: Statement, name: str) -> Statement:
        if (new_name := self.scopes.counterpart(name)) is None:
            if name in self.new.scopes:
                raise Unmatched(f"{name} may be another test now, although it has the same name")
            raise Unmatched(f"{name} is gone")
        new = self.new.scopes[new_name]
        blocks = [[s.key for s in each.ancestors() if s.scope is None] for each in (old, new)]
        if old.indent != new.indent or (blocks[0] != blocks[1] and not self.same_upstream):
            raise Unmatched(OTHER_BLOCK)
        return new

    def _rule_out_other_blocks(
        self, old: Statement, new: Statement, siblings: SequenceMatching
    ) -> None:
        """The statement may have gone to another block, while an equal one took its place."""
        olds, news = self._namesakes(old)
        if len(olds) == len(news) == 1:
            return
        if max(len(olds), len(news)) > MOST_TWINS:
            raise Unmatched(TWINS)
        if not any(siblings.agreement(old.index, new.index)) and not (
            old.body and likeness(_contents(old), _contents(new)) >= ALIKE
        ):
            raise Unmatched(TWINS)
        for step in -1, 1:
            wanted = _neighbour(old, step)
            if wanted is not None and wanted != _neighbour(new, step):
                counts = (
                    sum(_neighbour(s, step) == wanted for s in side if s.parent is not one.parent)
                    for side, one in ((olds, old), (news, new))
                )
                if next(counts) < next(counts):
                    raise Unmatched(TWINS)


def _neighbour(statement: Statement, step: int) -> bytes | None:
    at = statement.index + step
    return statement.siblings[at].code if 0 <= at < len(statement.siblings) else None


def _contents(block: Statement) -> tuple[bytes, ...]:
    return tuple(statement.code for statement in block.descendants())


def _by_code(owner: Statement) -> dict[bytes, list[Statement]]:
    found = defaultdict(list)
    for statement in owner.descendants(other_scopes=False):
        found[statement.code].append(statement)
    return found


def _sibling_sequences(old: Statement, new: Statement, decorators: bool) -> SequenceMatching:
    sides = [parent.decorators if decorators else parent.body for parent in (old, new)]
    keys = [[statement.key for statement in side] for side in sides]
    places = SequenceMatching(keys, keys).places

    def label(statement: Statement) -> Hashable:
        """Blocks with equal headers are told apart by their bodies."""
        repeats = any(len(side[statement.key]) > 1 for side in places)
        return (statement.key, _contents(statement)) if repeats else statement.key

    return SequenceMatching(keys, [list(map(label, side)) for side in sides])


def _line_sequences(old: Statement, new: Statement) -> SequenceMatching:
    """The lines of a long statement. The key of each has the less indented lines above it."""
    keys: list[list[Hashable]] = []
    for statement in old, new:
        keys.append([])
        above: list[bytes] = []
        for at, line in enumerate(statement.lines):
            while line.strip() and above and indent_of(above[-1]) >= indent_of(line):
                above.pop()
            keys[-1].append((*above, line))
            # The first line may change: it is known by now that this is the same statement.
            if at and line.strip():
                above.append(line)
    return SequenceMatching(keys, [old.lines, new.lines])


def _reworded(old: Statement, siblings: list[Statement], sequences: SequenceMatching) -> Statement:
    """A statement of several lines, such as a table, in which upstream changed only some."""

    def changed(side: list[Statement], other: dict[Hashable, list[int]]) -> list[Statement]:
        return [each for each in side if each.head == old.head and not other[each.key]]

    def score(ours: Statement, theirs: Statement) -> float:
        return likeness(
            *([x for x in s.lines if x.strip(b" \t\r\n()[]{},")] for s in (ours, theirs))
        )

    olds, news = changed(old.siblings, sequences.places[1]), changed(siblings, sequences.places[0])
    if len(old.lines) == 1 or not news or len(olds) + len(news) > MOST_TWINS:
        raise Unmatched(SAME_LINES)
    new = max(news, key=lambda each: score(old, each))
    rivals = [score(old, each) for each in news if each is not new]
    rivals += [score(each, new) for each in olds if each is not old]
    if score(old, new) <= max([ALIKE, *(rival + MARGIN for rival in rivals)]):
        raise Unmatched(SAME_LINES)
    return new


def _aligned(old: Statement, new: Statement, decorators: bool) -> dict[int, int]:
    """The new index of each statement of a block, where statements were only rewritten or added."""
    ours, theirs = ([s.code for s in (p.decorators if decorators else p.body)] for p in (old, new))
    found: dict[int, int] = {}
    for _, first, last, start, end in SequenceMatcher(None, ours, theirs, False).get_opcodes():
        if last - first == end - start:
            found.update(zip(range(first, last), range(start, end), strict=True))
            continue
        for at in range(first, last):
            scores = {n: likeness(ours[at].split(), theirs[n].split()) for n in range(start, end)}
            if scores and max(scores.values()) >= ALIKE:
                found[at] = max(scores, key=scores.__getitem__)
                start = found[at] + 1
    return found
