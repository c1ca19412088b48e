"""Tells for each hand edit of one branch whether another branch has it, needs it or can take it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, get_args

from msgspec.structs import replace

from porter.branches.branch import BranchFile
from porter.branches.states import EXCLUDED, NO_FILE, NO_TEST, THERE, Cell, Row, State
from porter.patching import diffs
from porter.patching.edits import Edit
from porter.patching.line_changes import line_by_line
from porter.patching.merge import Merged
from porter.porting.conflict_places import as_text
from porter.porting.reapply_edits import rebuild
from porter.syntax import tokens
from porter.syntax.outline import lines_of, outline
from porter.syntax.test_ids import leaf, parent
from porter.workspace.stored_diffs import StoredFile

_IN_UPSTREAM = Cell("not-needed", "upstream or the rules make this change")


class StoredEdit(NamedTuple):
    edit: Edit
    removed: tuple[bytes, ...]
    context: tuple[bytes, ...]  # the lines above and below

    @property
    def content(self) -> tuple[str, tuple[bytes, ...], tuple[bytes, ...]]:
        """What it does, wherever in its test."""
        return self.edit.test, self.removed, self.edit.lines

    @property
    def change_in_words(self) -> tuple[str, frozenset[tuple[bytes, int]]]:
        """What stays the same when it is made on a changed line, or with another comment."""
        words = Counter(_words(self.edit.lines))
        words.subtract(_words(self.removed))
        changed = {item for item in words.items() if item[1]}
        code = {item for item in changed if not item[0].startswith(b"#")}
        return leaf(self.edit.test), frozenset(code or changed)

    @property
    def signed_lines(self) -> list[str]:
        return [*as_text(self.removed, "-"), *as_text(self.edit.lines, "+")]


def _words(lines: Iterable[bytes]) -> list[bytes]:
    return tokens.split(b"".join(lines))


def edits_of(file: BranchFile) -> list[StoredEdit]:
    """Read from the manual diff alone, so also where upstream is not to be had."""
    manual = file.stored.manual
    found = []
    for hunk in manual.hunks if manual else ():
        for edit in hunk.edits:
            start, end, lines = edit.start - hunk.start, edit.end - hunk.start, hunk.before
            context = (
                *lines[max(start - diffs.CONTEXT, 0) : start],
                *lines[end : end + diffs.CONTEXT],
            )
            found.append(StoredEdit(edit, tuple(lines[start:end]), context))
    return found


def states(source: BranchFile, target: BranchFile) -> list[Cell]:
    """One for each of `edits_of(source)`."""
    edits, manual, theirs = edits_of(source), source.stored.manual, target.stored
    if manual is None or manual == theirs.manual:
        return [THERE] * len(edits)
    if target.unknown:
        return [Cell("unknown", target.unknown)] * len(edits)
    if target.is_excluded:
        return [EXCLUDED] * len(edits)
    if manual.old_id == diffs.NO_FILE:
        cells = [_of_new_file(diffs.apply(manual, None)[0], theirs)] * len(edits)
    elif theirs.final is None:
        return [NO_FILE] * len(edits)
    else:
        cells = _of_edits(edits, source.stored, target)
    return list(_settled(edits, cells, target))


def _of_new_file(text: bytes, theirs: StoredFile) -> Cell:
    if theirs.final is None:
        return Cell("missing")
    if theirs.final == text:
        return THERE if theirs.manual else _IN_UPSTREAM
    return Cell("conflict", "the file exists with other content")


class _Trial:
    """What merging the edits of some tests onto another text does to each."""

    def __init__(self, source: StoredFile, tests: set[str], onto: bytes | None) -> None:
        edits = [edit for edit in source.edits if edit.test in tests]
        merged = rebuild(replace(source, edits=edits, current=False), onto) if tests else None
        merged = merged or Merged(b"", ())
        self._lines = lines_of(source.ruled)
        self._made = {_place(edit) for edit in merged.dropped}
        self._causes = {_place(edit): cause for edit, cause in merged.conflicts}
        self.renamed = dict(merged.renamed)

    def _parts(self, edit: Edit) -> list[tuple[object, ...]]:
        return list(map(_place, line_by_line(self._lines, edit)))

    def has(self, edit: Edit) -> bool:
        return _place(edit) in self._made or self._made.issuperset(self._parts(edit))

    def conflict(self, edit: Edit) -> str:
        places = (_place(edit), *self._parts(edit))
        return next((self._causes[each] for each in places if each in self._causes), "")


def _place(edit: Edit) -> tuple[object, ...]:
    return edit.start, edit.end, edit.lines


def _of_edits(edits: list[StoredEdit], source: StoredFile, target: BranchFile) -> list[Cell]:
    """Most are settled without a merge, which is slow."""
    theirs = target.stored
    own = Counter((each.content, each.context) for each in edits_of(target))
    ours = Counter((each.content, each.context) for each in edits)
    cells: dict[StoredEdit, Cell] = {}
    for each in edits:
        if own[each.content, each.context] >= ours[each.content, each.context]:
            cells[each] = THERE
        elif _is_untouched(each.edit.test, source.ruled, theirs.final):
            cells[each] = Cell("missing")
    rest = [each for each in edits if each not in cells]
    cells.update(zip(rest, _by_merging(rest, source, theirs), strict=True))
    return [cells[each] for each in edits]


def _is_untouched(test: str, base: bytes | None, other: bytes | None) -> bool:
    """Whether the other file has this function just as it was before the edit."""
    if not (test and base and other):
        return False
    sides = outline(base), outline(other)
    is_function = all(test in side.scopes and not side.scopes[test].is_class for side in sides)
    return is_function and sides[0].text(test) == sides[1].text(test)


def _by_merging(edits: list[StoredEdit], source: StoredFile, theirs: StoredFile) -> Iterator[Cell]:
    trial = _Trial(source, {each.edit.test for each in edits}, theirs.final)
    own = {each.content for each in edits_of(BranchFile(theirs))}
    # Those that are made may be made by upstream, or by a hand edit that is written differently.
    unclear = [each for each in edits if trial.has(each.edit) and each.content not in own]
    unedited = _Trial(source, {e.edit.test for e in unclear}, theirs.ruled) if own else trial
    for each in edits:
        if trial.has(each.edit):
            yield _IN_UPSTREAM if each in unclear and unedited.has(each.edit) else THERE
        elif not (cause := trial.conflict(each.edit)):
            yield Cell("missing")
        elif _is_gone(each.edit.test, source, theirs, trial.renamed):
            yield NO_TEST
        else:
            yield Cell("conflict", cause)


def _is_gone(test: str, source: StoredFile, theirs: StoredFile, renamed: Mapping[str, str]) -> bool:
    """Whether the test or class that an edit is in does not exist, under any class."""
    # A test that the edit adds goes with its class.
    while source.ruled and test not in outline(source.ruled).scopes:
        test = parent(test)
    scopes = outline(theirs.final or b"").scopes
    if test in scopes or test in renamed:
        return False
    # Upstream may have renamed the class and changed the test.
    others = scopes.keys() - (outline(source.ruled).scopes.keys() if source.ruled else set())
    return not (leaf(test).startswith("test") and leaf(test) in map(leaf, others))


def _settled(edits: list[StoredEdit], cells: list[Cell], target: BranchFile) -> Iterator[Cell]:
    """Takes into account what somebody has done about an edit that did not merge."""
    spare = defaultdict(list)
    for each in edits_of(target):
        spare[each.change_in_words].append(each)
    for each, cell in zip(edits, cells, strict=True):
        if cell == THERE and (twin := _twin(each, spare[each.change_in_words])):
            spare[each.change_in_words].remove(twin)
    closed = {(leaf(entry.test), _changed(entry.hunk)): entry for entry in target.closed}
    for each, cell in zip(edits, cells, strict=True):
        may_be_elsewhere = cell.state == "conflict" or (
            cell.state == "missing" and not each.removed
        )
        entry = closed.get((leaf(each.edit.test), _changed(each.signed_lines)))
        if may_be_elsewhere and (twin := _twin(each, spare[each.change_in_words])):
            spare[each.change_in_words].remove(twin)
            yield Cell("there", "made on other lines of the same test")
        elif entry and cell.state == "conflict":
            yield Cell("not-needed", f"its conflict was closed: {entry.closed}")
        else:
            yield cell


def _twin(edit: StoredEdit, candidates: list[StoredEdit]) -> StoredEdit | None:
    """The one that replaces the most similar lines, if they are similar at all."""

    def likeness(other: StoredEdit) -> float:
        ours, theirs = set(_words(edit.removed)), set(_words(other.removed))
        return len(ours & theirs) / len(ours | theirs) if ours or theirs else 1

    best = max(candidates, key=likeness, default=None)
    return best if best and likeness(best) > 0.5 else None


def _changed(hunk: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(line.rstrip() for line in hunk if line.startswith(("+", "-"))))


def rows(path: str, files: Mapping[str, BranchFile]) -> list[Row]:
    """One for each hand edit of the file. An edit that several branches have is one row."""
    found: dict[object, list[tuple[Row, set[str]]]] = defaultdict(list)
    ordered = []
    known: dict[tuple[object, ...], list[Cell]] = {}  # branches often have the same file
    for name, source in files.items():
        columns = {}
        for other, target in files.items():
            key = _identity(source), _identity(target)
            columns[other] = known[key] = known.get(key) or states(source, target)
        for at, each in enumerate(edits_of(source)):
            cells = {other: _from(name, column[at]) for other, column in columns.items()}
            for row, owners in found[each.change_in_words]:
                is_same = row.branches[name].state == "there" == cells[min(owners)].state
                if is_same and name not in owners:
                    owners.add(name)
                    row.branches = {n: min(c, cells[n], key=_rank) for n, c in row.branches.items()}
                    row.branches[name] = THERE
                    break
            else:
                change = [line.encode(errors="replace").decode() for line in each.signed_lines]
                row = Row("hand-edit", path, each.edit.test, each.edit.reason, change, cells)
                found[each.change_in_words].append((row, {name}))
                ordered.append(row)
    first = {row.test: at for at, row in reversed(list(enumerate(ordered)))}
    return sorted(ordered, key=lambda row: first[row.test])


def _identity(file: BranchFile) -> tuple[object, ...]:
    stored = file.stored
    manual = stored.manual and (stored.manual.old_id, stored.manual.new_id)
    return stored.final, manual, tuple(file.closed), file.is_excluded, file.unknown


def _from(name: str, cell: Cell) -> Cell:
    return replace(cell, source=name) if cell.state in ("missing", "conflict") else cell


def _rank(cell: Cell) -> int:
    return get_args(State).index(cell.state)
