"""Finds where one hand edit goes in a new version of its file."""

import re
from collections.abc import Iterable
from contextlib import suppress

from porter.patching.edits import Edit
from porter.patching.sequence_matching import SAME_LINES, Unmatched
from porter.patching.statement_matching import StatementMatching
from porter.syntax.blocks import BlockTree, Statement

NEIGHBOURS = "the statements next to it changed"


def place_edit(matching: StatementMatching, edit: Edit, edited: BlockTree, at: int) -> Edit:
    """The same edit in the lines of the new file. Raises Unmatched.

    `edited` is the old file with its hand edits, where this edit's lines start at line `at`.
    """
    old = matching.old
    if removed := [line for line in range(edit.start, edit.end) if old.at[line]]:
        return _replacement(matching, edit, removed)
    addition = _Addition(matching, edit)
    end = at + len(edit.lines)
    cuts = (edited.at[line] for line in (at, end) if line < len(edited.at))
    if any(cut and (cut.start < at or cut.start < end < cut.end) for cut in cuts):
        return addition.between_lines()
    return addition.between_statements(edited.starting_in(at, end))


def _replacement(matching: StatementMatching, edit: Edit, removed: list[int]) -> Edit:
    """The lines that the edit removes must all be there, unchanged and still together."""
    shifts = {matching.line(line) - line for line in removed}
    if not edit.lines:
        # Deleting any one of several equal lines gives the same file, so all must be together.
        old = matching.old
        for outside, inside in (edit.start - 1, edit.end - 1), (edit.end, edit.start):
            is_code = 0 <= outside < len(old.lines) and old.at[outside]
            if is_code and old.lines[outside] == old.lines[inside]:
                shifts.add(matching.line(outside) - outside)
    shift = shifts.pop()
    start, end = removed[0] + shift, removed[-1] + 1 + shift
    if shifts or matching.new.lines[start:end] != matching.old.lines[start - shift : end - shift]:
        raise Unmatched(SAME_LINES)
    start = _over_blanks(matching.new, start, edit.start - removed[0])
    end = _over_blanks(matching.new, end, edit.end - removed[-1] - 1)
    return Edit(start, end, edit.lines, edit.test, edit.reason)


def _over_blanks(tree: BlockTree, at: int, most: int) -> int:
    """Move over up to `most` blank lines: down, or up if that is negative."""
    for _ in range(abs(most)):
        line = at if most > 0 else at - 1
        if not 0 <= line < len(tree.at) or tree.at[line]:
            break
        at += 1 if most > 0 else -1
    return at


class _Addition:
    """An edit that removes no code. It keeps its place by what is above and below it."""

    def __init__(self, matching: StatementMatching, edit: Edit) -> None:
        self.matching, self.edit = matching, edit
        self.old, self.new = matching.old, matching.new
        # The edit is between the code that ends at `top` and the code that starts at `bottom`.
        self.top = _over_blanks(self.old, edit.start, -edit.start)
        self.bottom = _over_blanks(self.old, edit.end, len(self.old.at))
        self.above = self.old.at[self.top - 1] if self.top else None
        self.below = self.old.at[self.bottom] if self.bottom < len(self.old.at) else None

    def _after(self, line: int) -> Edit:
        start = _over_blanks(self.new, line, self.edit.start - self.top)
        return self._at(start, _over_blanks(self.new, start, self.edit.end - self.edit.start))

    def _before(self, line: int) -> Edit:
        end = _over_blanks(self.new, line, self.edit.end - self.bottom)
        return self._at(_over_blanks(self.new, end, self.edit.start - self.edit.end), end)

    def _at(self, start: int, end: int) -> Edit:
        return Edit(start, end, self.edit.lines, self.edit.test, self.edit.reason)

    def between_lines(self) -> Edit:
        """For an edit inside a statement, or one that splits a block."""
        line = self.matching.line
        if self.above is self.below and self.above:
            return self._inside(self.above)
        top = line(self.top - 1) + 1 if self.above else 0
        bottom = line(self.bottom) if self.below else len(self.new.at)
        if _over_blanks(self.new, top, len(self.new.at)) != bottom:
            raise Unmatched(NEIGHBOURS)
        return self._after(top)

    def _inside(self, old: Statement) -> Edit:
        new, at = self.matching.statement(old), self.edit.start
        found = {}
        for line in at - 1, at:
            with suppress(Unmatched):
                found[line] = self.matching.line(line) + at - line
        places = set(found.values())
        lost = (self.old.lines[line] for line in (at - 1, at) if line not in found)
        if len(places) != 1 or any(new.lines.count(x) >= old.lines.count(x) for x in lost):
            raise Unmatched(SAME_LINES)
        place = places.pop()
        if not new.start < place < new.end:
            raise Unmatched(SAME_LINES)
        return self._at(place, place)

    def between_statements(self, added: list[Statement]) -> Edit:
        code = [statement for statement in added if not statement.is_comment]
        below = self.below
        decorated = below and (below.parent if below.siblings is below.parent.decorators else below)
        if decorated and decorated.is_definition:
            is_among = self.edit.start > decorated.top or (code and code[-1].is_decorator)
            if is_among and all(statement.is_decorator for statement in code):
                return self._among_decorators(decorated)
            if is_among and self.edit.start <= decorated.top:
                return self._before(self.matching.statement(decorated).top)
            if is_among:
                return self.between_lines()
        if not code:
            return self._beside_either_neighbour()
        return self._in_block_of_its_indent(code)

    def _in_block_of_its_indent(self, code: list[Statement]) -> Edit:
        indent = code[0].indent
        if self.above is None:
            return self._in_block(self.old.root, 0, code)
        if self.above.body:  # the edit starts this block
            if indent == next(s.indent for s in self.above.body if not s.is_comment):
                return self._in_block(self.above, 0, code)
            return self.between_lines()
        for statement in self.above, *self.above.ancestors():
            if statement.bottom > self.top:
                break
            indents = (s.indent for s in statement.siblings if not s.is_comment)
            if next(indents, indent) == indent:
                placed = self._in_block(statement.parent, statement.index + 1, code)
                self._keep_overrides(statement.parent, code, placed)
                return placed
        return self.between_lines()

    def _among_decorators(self, old: Statement) -> Edit:
        new = self.matching.statement(old)
        if self.below is old:
            return self._before(new.start)
        if self.below and (below := self.matching.get(self.below)):
            return self._before(below.start)
        earlier = (each for each in reversed(old.decorators) if each.start < self.edit.start)
        above = self._first_match(earlier)
        return self._before(above.end if above else new.top)

    def _beside_either_neighbour(self) -> Edit:
        """Comments and blank lines go with the code below them, if that is in their test."""
        below, above = (each and self.matching.get(each) for each in (self.below, self.above))
        owners = self.old.outline.owners
        ends_a_test = self.above and owners[self.top - 1] == self.edit.test != ""
        if below and not (ends_a_test and owners[self.bottom] != self.edit.test):
            return self._before(below.start)
        if above or not self.above:
            return self._after(above.end if above else 0)
        raise Unmatched(NEIGHBOURS)

    def _first_match(self, olds: Iterable[Statement], parent: object = None) -> Statement | None:
        found = filter(None, map(self.matching.get, olds))
        return next((each for each in found if parent in (None, each.parent)), None)

    def _in_block(self, old: Statement, index: int, code: list[Statement]) -> Edit:
        """Place the edit where it was: before statement `index` of a block."""
        new = self.matching.block(old)
        above = self._first_match((old.body[at] for at in reversed(range(index))), new)
        below = self._first_match((old.body[at] for at in range(index, len(old.body))), new)
        first, last = above.index + 1 if above else 0, below.index if below else len(new.body)
        # Upstream's own statements between the nearest two that are still there.
        between = [each for each in new.body[first:last] if not each.is_comment]
        after_above = self._after(above.bottom if above else new.end)
        before_below = self._before(below.top) if below else self._after(new.bottom)
        if first > last:
            if old.scope and _has_no_order(code):  # the methods of a class
                return after_above
            raise Unmatched(NEIGHBOURS)
        lost_above = self._lost(old, range(index - 1, -1, -1), above)
        lost_below = self._lost(old, range(index, len(old.body)), below)
        if not (lost_above or lost_below or between):
            return after_above
        if _has_no_order(code):
            if not _is_import(code[0]):
                return before_below
            imports = list(filter(_is_import, between))
            return self._after(imports[-1].bottom) if lost_above and imports else after_above
        if self.matching.same_upstream:
            return after_above if lost_below else before_below
        if not (lost_above or lost_below) and _has_no_order(between):
            return after_above
        # One neighbour is enough, if the other one was not just moved.
        if all(map(self.matching.is_gone, lost_above + lost_below)):
            if lost_below and not lost_above:
                return after_above
            if lost_above and between and not lost_below:
                return before_below
        raise Unmatched(NEIGHBOURS)

    def _keep_overrides(self, old: Statement, code: list[Statement], placed: Edit) -> None:
        """An import that replaces one of upstream's names must stay below upstream's import."""
        if names := _imported_names(code):
            was = _imported_names(s for s in old.body if s.start >= self.edit.end)
            now = _imported_names(s for s in self.matching.block(old).body if s.start >= placed.end)
            if names & (now - was):
                raise Unmatched("an import below it would replace the name that it imports")

    def _lost(self, block: Statement, indexes: range, found: Statement | None) -> list[Statement]:
        """The old statements from the edit up to the one that is now `found`."""
        lost = []
        for statement in map(block.body.__getitem__, indexes):
            if found and self.matching.get(statement) is found:
                break
            if not statement.is_comment:
                lost.append(statement)
        return lost


def _is_import(statement: Statement) -> bool:
    return statement.head.startswith((b"import ", b"from "))


def _imported_names(statements: Iterable[Statement]) -> set[bytes]:
    froms = (each.code for each in statements if each.head.startswith(b"from "))
    return {name for code in froms for name in re.findall(rb"(\w+)(?= [,)]|$)", code)}


def _has_no_order(code: list[Statement]) -> bool:
    """Whether these are imports, or definitions outside a function, which any place will suit."""
    outermost = [each for each in code if each.indent <= code[0].indent and not each.is_decorator]
    return all(_is_import(each) or each.scope is not None for each in outermost)
