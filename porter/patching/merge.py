"""Carries hand edits to a new version of a file.

An edit is carried only onto the same statement, under the same blocks, in the same test.
Any other edit is a conflict.
"""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from porter.patching.block_check import misplaced_edits
from porter.patching.conflicts import ConflictBlock
from porter.patching.edit_placement import place_edit
from porter.patching.edits import Edit, join_reasons, splice
from porter.patching.hand_edits import find_hand_edits, headed, positions
from porter.patching.line_changes import LineChanges, line_by_line
from porter.patching.scope_matching import ScopeMatching
from porter.patching.sequence_matching import Unmatched
from porter.patching.statement_matching import OTHER_BLOCK, StatementMatching
from porter.syntax.blocks import BlockTree
from porter.syntax.compile_errors import syntax_error
from porter.syntax.outline import Outline, lines_of, outline
from porter.syntax.test_ids import enclosing, parent

WOULD_NOT_COMPILE = "the merged file would not compile"


class Merged(Struct, frozen=True):
    final: bytes  # the new file with the edits that did merge
    edits: Sequence[Edit]  # what turns the new file into `final`
    conflicts: Sequence[tuple[Edit, str]] = ()  # each with its cause
    dropped: Sequence[Edit] = ()  # the new file has these already
    renamed: Sequence[tuple[str, str]] = ()  # tests that an edit followed to another name
    blocks: Sequence[ConflictBlock] = ()  # where the conflicts are in `final`


class Layout:
    """Edits to the new file, kept in order and clear of each other."""

    def __init__(self, new: Outline) -> None:
        self.new = new
        self.pieces: list[tuple[int, int, int, Edit]] = []
        self.conflicts: list[tuple[Edit, str]] = []
        # By the number of the piece that holds its place.
        self._blocks: dict[int, ConflictBlock] = {}

    def free(self, piece: Edit) -> bool:
        at = bisect_left(self.pieces, (piece.start, piece.end))
        return not any(other[3].overlaps(piece) for other in self.pieces[max(0, at - 1) : at + 1])

    def add(self, piece: Edit) -> None:
        insort(self.pieces, (piece.start, piece.end, len(self.pieces), piece))

    def conflict(
        self,
        edits: list[Edit],
        base: Sequence[bytes],
        top: int,
        place: slice,
        cause: str,
        has_place: bool = True,
    ) -> None:
        """Show `edits` of `base`, which starts at line `top`, against the new lines at `place`."""
        while not self.free(Edit(place.start, place.stop, ())):
            # Step aside for the edits that did merge.
            at = place.start if place.stop > place.start else place.start + 1
            place, has_place = slice(at, at), False
        test = enclosing(edit.test for edit in edits)
        reason = join_reasons(edit.reason for edit in edits)
        edited, now = splice(base, [edit.moved(-top) for edit in edits]), self.new.lines[place]
        self._blocks[len(self.pieces)] = ConflictBlock(
            place.start, place.stop, test, reason, cause, edited, base, now, has_place
        )
        self.add(Edit(place.start, place.stop, tuple(now)))
        self.conflicts += [(edit, cause) for edit in edits]

    @property
    def edits(self) -> list[Edit]:
        return [piece for *_, number, piece in self.pieces if number not in self._blocks]

    def text(self) -> bytes:
        *lines, last = splice(self.new.lines, self.edits) or [b""]
        return b"".join(line if line.endswith(b"\n") else line + b"\n" for line in lines) + last

    def merged(self, dropped: list[Edit], renamed: Sequence[tuple[str, str]] = ()) -> Merged:
        final = self.text()
        edits = self.edits
        if lines_of(final) != splice(self.new.lines, edits):  # a last line is no longer the last
            edits = find_hand_edits(b"".join(self.new.lines), final, edits[-1].reason, edits)
        else:
            edits = headed(self.new, outline(final), edits)
        starts = (at for _, at in positions([piece for *_, piece in self.pieces]))
        blocks = [
            replace(block, start=at, end=at + len(block.now))
            for (*_, number, _), at in zip(self.pieces, starts, strict=True)
            if (block := self._blocks.get(number))
        ]
        return Merged(final, edits, self.conflicts, dropped, renamed, blocks)


def whole_file_conflict(base: bytes, edits: Sequence[Edit], new: bytes, cause: str) -> Merged:
    layout = Layout(outline(new))
    layout.conflict(list(edits), lines_of(base), 0, slice(0, len(layout.new.lines)), cause)
    return layout.merged([])


def carry(base: bytes, edits: Sequence[Edit], new: bytes, *, same_upstream: bool = False) -> Merged:
    """Merge the `edits` of `base` into `new`.

    `same_upstream` says that both are ports of one upstream file, by other rules or settings.
    """
    if base == new or not edits:
        return Merged(b"".join(splice(lines_of(new), edits)), edits)
    return _Merge(base, edits, new, same_upstream).run()


class _Merge:
    def __init__(self, base: bytes, edits: Sequence[Edit], new: bytes, same_upstream: bool) -> None:
        self.old, self.new = outline(base), outline(new)
        edited = outline(b"".join(splice(self.old.lines, edits)))
        scopes = ScopeMatching(self.old, self.new, same_upstream)
        self.counterpart = scopes.counterpart
        # Functions that no edit bears on need not be read.
        far = _unedited(_functions(self.old) - _scopes_near(self.old, edits), self.old, edited)
        self.folded = _functions(self.new) - set(map(self.counterpart, _functions(self.old) - far))
        trees = BlockTree(self.old, far), BlockTree(self.new, self.folded)
        self.matching = StatementMatching(*trees, scopes)
        self.edited = BlockTree(edited, far)
        parts = [part for edit in edits for part in line_by_line(self.old.lines, edit)]
        self.made_at = dict(positions(headed(self.old, self.edited.outline, parts)))
        self.homes = {edit: self._home(edit) for edit in self.made_at}
        self.line_changes = {
            home: LineChanges(self.old, self.new, home, name)
            for home in set(self.homes.values())
            if (name := self.counterpart(home)) is not None
        }
        self.placed: dict[Edit, Edit] = {}  # each edit, in the lines of the new file
        self.failed: dict[Edit, str] = {}

    def _home(self, edit: Edit) -> str:
        """The innermost old scope that holds all of the edit."""
        name = edit.test
        while not ((s := self.old.scopes.get(name)) and s.start <= edit.start <= edit.end <= s.end):
            name = parent(name)
        return name

    def run(self) -> Merged:
        dropped = []
        for edit, home in self.homes.items():
            if home in self.line_changes and self.line_changes[home].includes(edit):
                dropped.append(edit)
                continue
            try:
                self.matching.statement(self.matching.old.scopes[home])
                self._refuse_taken_names(edit)
                self.placed[edit] = place_edit(self.matching, edit, self.edited, self.made_at[edit])
            except Unmatched as cause:
                self.failed[edit] = str(cause)
        layout = self._settle()
        self._show_conflicts(layout)
        names = {home: self.counterpart(home) for home in self.line_changes}
        renamed = [(old, new) for old, new in sorted(names.items()) if new and new != old]
        return layout.merged(dropped, renamed)

    def _refuse_taken_names(self, edit: Edit) -> None:
        """Of two functions with one name, Python keeps only the last."""
        at = self.made_at[edit]
        for added in self.edited.starting_in(at, at + len(edit.lines)):
            if added.scope and added.scope not in self.old.scopes and "#" not in added.scope:
                name = self.counterpart(added.scope)
                if name in self.new.scopes:
                    raise Unmatched(f"there is another {name} now")

    def _settle(self) -> Layout:
        """Lay out the edits that have a place, and take back any that would be wrong there."""
        while True:
            layout, wrong = Layout(self.new), {}
            for edit, piece in self.placed.items():
                if layout.free(piece):
                    layout.add(piece)
                else:
                    wrong[edit] = "another edit goes on the same lines"
            if not (wrong := wrong or self._misplaced(layout) or self._broken(layout)):
                return layout
            self.failed |= wrong
            self.placed = {edit: piece for edit, piece in self.placed.items() if edit not in wrong}

    def _misplaced(self, layout: Layout) -> dict[Edit, str]:
        behind = {id(piece): edit for edit, piece in self.placed.items()}
        placed = [(piece, behind[id(piece)]) for piece in layout.edits]
        text = outline(layout.text())
        merged = BlockTree(text, _unedited(self.folded, self.new, text))
        wrong = misplaced_edits(self.matching, list(self.made_at), self.edited, placed, merged)
        return dict.fromkeys(wrong, OTHER_BLOCK)

    def _broken(self, layout: Layout) -> dict[Edit, str]:
        if not self.placed or not syntax_error(layout.text()):
            return {}
        if syntax_error(self.new.source) or syntax_error(self.edited.outline.source):
            return {}
        # An edit may be one half of a change, such as a `try` whose `except` did not merge.
        homes, changes = {self.homes[edit] for edit in self.failed}, self.line_changes
        suspects = [edit for edit in self.placed if self.homes[edit] in homes] or [
            e for e in self.placed if changes[self.homes[e]].near(e.start, e.end)[0]
        ]
        return dict.fromkeys(suspects or self.placed, WOULD_NOT_COMPILE)

    def _show_conflicts(self, layout: Layout) -> None:
        by_home = defaultdict(list)
        for edit, home in self.homes.items():
            if edit in self.failed:
                by_home[home].append(edit)
        for home, edits in by_home.items():
            if home in self.line_changes:
                blocks = _blocks(self.line_changes[home], edits)
            else:
                scope = self.old.scopes[home]
                blocks = [(edits, slice(scope.start, scope.end), self._vacancy(home))]
            for group, old, new in blocks:
                layout.conflict(group, self.old.lines[old], old.start, new, self.failed[group[0]])

    def _vacancy(self, name: str) -> slice:
        """Where to show a scope that has no counterpart.

        That is against the scope that has its name now, or after the last one before it.
        """
        if scope := self.new.scopes.get(name):
            return slice(scope.start, scope.end)
        start = self.old.scopes[name].start
        before = [n for n, scope in self.old.scopes.items() if scope.end <= start]
        left = [self.new.scopes[n].end for n in before if n and n in self.new.scopes]
        at = left[-1] if left else len(self.new.lines)
        return slice(at, at)


def _functions(text: Outline) -> set[str]:
    return {name for name, scope in text.scopes.items() if not scope.is_class}


def _scopes_near(text: Outline, edits: Sequence[Edit]) -> set[str]:
    """The scopes of the edits, and of the nearest code above and below each."""
    near = set()
    for edit in edits:
        near.update(text.owners[edit.start : edit.end])
        for lines in reversed(range(edit.start)), range(edit.end, len(text.lines)):
            near.add(next((text.owners[at] for at in lines if text.lines[at].strip()), ""))
    return near


def _unedited(names: set[str], before: Outline, after: Outline) -> set[str]:
    return {name for name in names & after.scopes.keys() if before.text(name) == after.text(name)}


def _blocks(changes: LineChanges, edits: list[Edit]) -> list[tuple[list[Edit], slice, slice]]:
    """Conflicting edits, with the old and new lines. Those that meet one change go together."""
    blocks: list[tuple[list[Edit], slice, slice]] = []
    for edit in edits:
        _, old, new = changes.near(edit.start, edit.end)
        if blocks and old.start < blocks[-1][1].stop:
            group, first_old, first_new = blocks.pop()
            old, new = slice(first_old.start, old.stop), slice(first_new.start, new.stop)
            blocks.append(([*group, edit], old, new))
        else:
            blocks.append(([edit], old, new))
    return blocks
