"""Carrying hand edits to a new version of a file. Each lands in its own test, or is reported."""

import warnings
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from porter.patching.conflicts import marked
from porter.patching.edit_placement import Region, line_by_line
from porter.patching.edits import Edit, lines_of, splice
from porter.patching.hand_edits import find_hand_edits, headed, positions
from porter.patching.scope_matching import Pairing
from porter.syntax.outline import Outline, outline, parent


class Merged(Struct, frozen=True):
    final: bytes  # with markers where there are conflicts
    edits: Sequence[Edit]  # what turns the new file into `final`, markers included
    conflicts: Sequence[tuple[Edit, str]] = ()  # each with its cause
    dropped: Sequence[Edit] = ()  # the new file has these already
    renamed: Sequence[tuple[str, str]] = ()  # tests that an edit followed to another name


def syntax_error(source: bytes) -> str | None:
    """Why `source` does not compile, as `line N: cause`."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compile(source, "<generated>", "exec", dont_inherit=True)
    except SyntaxError as error:
        return f"line {error.lineno or 1}: {error.msg}"
    except (ValueError, RecursionError, MemoryError) as error:
        return f"line 1: {error or 'it is nested too deeply'}"
    return None


class Layout:
    """Edits to the new file, kept in order and clear of each other."""

    def __init__(self, new: Outline) -> None:
        self.new = new
        self.pieces: list[tuple[int, int, int, Edit]] = []
        self.conflicts: list[tuple[Edit, str]] = []

    def free(self, piece: Edit) -> bool:
        at = bisect_left(self.pieces, (piece.start, piece.end))
        return not any(other[3].overlaps(piece) for other in self.pieces[max(0, at - 1) : at + 1])

    def add(self, piece: Edit) -> None:
        insort(self.pieces, (piece.start, piece.end, len(self.pieces), piece))

    def conflict(
        self, edits: list[Edit], base: Sequence[bytes], top: int, place: slice, cause: str
    ) -> None:
        """Show `edits` of `base`, which starts at line `top`, against the new lines at `place`."""
        ours = splice(base, [edit.moved(-top) for edit in edits])
        piece = marked(edits, base, ours, self.new.lines, place)
        at = place.start
        while not self.free(piece):  # step aside for the edits that did merge
            piece = marked(edits, base, ours, self.new.lines, slice(at, at))
            at += 1
        self.add(piece)
        self.conflicts += [(edit, cause) for edit in edits]

    @property
    def edits(self) -> list[Edit]:
        return [piece for *_, piece in self.pieces]

    def text(self) -> bytes:
        *lines, last = splice(self.new.lines, self.edits) or [b""]
        return b"".join(line if line.endswith(b"\n") else line + b"\n" for line in lines) + last

    def merged(self, dropped: list[Edit], renamed: Sequence[tuple[str, str]] = ()) -> Merged:
        final = self.text()
        edits = self.edits
        if lines_of(final) != splice(self.new.lines, edits):  # a last line is no longer the last
            edits = find_hand_edits(b"".join(self.new.lines), final, edits[-1].reason, edits)
        elif not self.conflicts:
            edits = headed(self.new, outline(final), edits)
        return Merged(final, edits, self.conflicts, dropped, renamed)


def carry(base: bytes, edits: Sequence[Edit], new: bytes) -> Merged:
    """Merge the `edits` of `base` into `new`."""
    if base == new or not edits:
        return Merged(b"".join(splice(lines_of(new), edits)), edits)
    return _Merge(base, edits, new).run()


class _Merge:
    def __init__(self, base: bytes, edits: Sequence[Edit], new: bytes) -> None:
        self.old, self.new, self.new_text = outline(base), outline(new), new
        self.edited_text = b"".join(splice(self.old.lines, edits))
        self.edited = outline(self.edited_text)
        self.pairing = Pairing(self.old, self.new)
        parts = [part for edit in edits for part in line_by_line(self.old.lines, edit)]
        self.made_at = dict(positions(headed(self.old, self.edited, parts)))
        self.homes = {edit: self._home(edit) for edit in self.made_at}
        self.regions = {
            home: Region(self.old, self.new, home, name)
            for home in set(self.homes.values())
            if (name := self.pairing.counterpart(home)) is not None
        }
        self.landed: dict[Edit, list[Edit]] = {}
        self.failed: dict[Edit, str] = {}

    def _home(self, edit: Edit) -> str:
        """The innermost old scope that holds all of the edit."""
        name = edit.test
        while not ((s := self.old.scopes.get(name)) and s.start <= edit.start <= edit.end <= s.end):
            name = parent(name)
        return name

    def run(self) -> Merged:
        for edit, home in self.homes.items():
            if home not in self.regions:
                self.failed[edit] = f"{home} is gone"
            elif (pieces := self.regions[home].land(edit)) is None:
                self.failed[edit] = "the same lines changed"
            else:
                self.landed[edit] = pieces
        layout = self._settle()
        self._show_conflicts(layout)
        names = {home: self.pairing.counterpart(home) for home in self.regions}
        renamed = [(old, new) for old, new in sorted(names.items()) if new and new != old]
        return layout.merged([edit for edit, pieces in self.landed.items() if not pieces], renamed)

    def _settle(self) -> Layout:
        """Lay out the edits that landed, and take back any that a clean merge put wrong."""
        while True:
            layout, wrong = Layout(self.new), {}
            for edit, pieces in self.landed.items():
                if all(map(layout.free, pieces)):
                    for piece in pieces:
                        layout.add(piece)
                else:
                    wrong[edit] = "another edit landed on the same lines"
            if not (wrong := wrong or self._misplaced(layout) or self._broken(layout)):
                return layout
            self.failed |= wrong
            self.landed = {edit: p for edit, p in self.landed.items() if edit not in wrong}

    def _misplaced(self, layout: Layout) -> dict[Edit, str]:
        final, now_at = outline(layout.text()), dict(positions(layout.edits))
        wrong = {}
        for edit, pieces in self.landed.items():
            was = _footprint(self.old, self.edited, edit, self.made_at[edit])
            expected = {self.pairing.counterpart(name) for name in was}
            new_names = {self.pairing.counterpart(n) for n in was if n not in self.old.scopes}
            if pieces and (twice := new_names & self.new.scopes.keys()):
                wrong[edit] = f"there is another {min(map(str, twice))} now"
            elif any(_footprint(self.new, final, p, now_at[p]) - expected for p in pieces):
                wrong[edit] = "it would land in another test"
        return wrong

    def _broken(self, layout: Layout) -> dict[Edit, str]:
        if self.failed or not syntax_error(layout.text()):
            return {}
        if syntax_error(self.new_text) or syntax_error(self.edited_text):
            return {}
        made = [edit for edit, pieces in self.landed.items() if pieces]
        suspects = [e for e in made if self.regions[self.homes[e]].near(e.start, e.end)[0]]
        return dict.fromkeys(suspects or made, "the merged file would not compile")

    def _show_conflicts(self, layout: Layout) -> None:
        by_home = defaultdict(list)
        for edit, home in self.homes.items():
            if edit in self.failed:
                by_home[home].append(edit)
        for home, edits in by_home.items():
            if home in self.regions:
                blocks = _blocks(self.regions[home], edits)
            else:
                scope, at = self.old.scopes[home], self._vacancy(home)
                blocks = [(edits, slice(scope.start, scope.end), slice(at, at))]
            for group, old, new in blocks:
                layout.conflict(group, self.old.lines[old], old.start, new, self.failed[group[0]])

    def _vacancy(self, name: str) -> int:
        """Where a scope that is gone would be: after the last one before it that is left."""
        start = self.old.scopes[name].start
        before = [n for n, scope in self.old.scopes.items() if scope.end <= start]
        left = [self.new.scopes[n].end for n in before if n and n in self.new.scopes]
        return left[-1] if left else len(self.new.lines)


def _footprint(before: Outline, after: Outline, edit: Edit, at: int) -> set[str]:
    """The scopes that an edit takes lines from, adds lines to, or moves the next line between."""
    names = before.owners_of(edit.start, edit.end) | after.owners_of(at, at + len(edit.lines))
    rest = range(edit.end, len(before.lines))
    following = next((line for line in rest if before.lines[line].strip()), None)
    if following is not None:
        moved = following + at - edit.start + edit.growth
        if after.lines[moved : moved + 1] == [before.lines[following]]:
            owners = {before.owners[following], after.owners[moved]}
            names |= owners if len(owners) > 1 else set()
    return names


def _blocks(region: Region, edits: list[Edit]) -> list[tuple[list[Edit], slice, slice]]:
    """Conflicting edits, with the old and new lines. Those that meet one change go together."""
    blocks: list[tuple[list[Edit], slice, slice]] = []
    for edit in edits:
        _, old, new = region.near(edit.start, edit.end)
        if blocks and old.start < blocks[-1][1].stop:
            group, first_old, first_new = blocks.pop()
            old, new = slice(first_old.start, old.stop), slice(first_new.start, new.stop)
            blocks.append(([*group, edit], old, new))
        else:
            blocks.append(([edit], old, new))
    return blocks
