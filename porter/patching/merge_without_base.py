"""Merges hand edits into a new file when the file that they were made on is not available."""

from porter.patching.diffs import Diff, Hunk, with_crlf
from porter.patching.edits import Edit
from porter.patching.hand_edits import headed
from porter.patching.hunk_matching import HunkMatcher
from porter.patching.hunk_placement import place_hunks
from porter.patching.merge import WOULD_NOT_COMPILE, Layout, Merged
from porter.syntax.blocks import BlockTree, Statement
from porter.syntax.compile_errors import syntax_error
from porter.syntax.outline import Outline, indent_of, outline
from porter.syntax.test_ids import enclosing

NO_BASE = "the old upstream is not here, and "


def place(diff: Diff, new: bytes) -> Merged:
    """A hunk goes in only where its context is exact, inside the test that it names."""
    text = outline(new)
    if text.lines and text.lines[0].endswith(b"\r\n"):
        diff = with_crlf(diff)
    tree = BlockTree(text)
    dropped: list[Edit] = []
    placed: dict[int, list[Edit]] = {}
    failed: dict[int, str] = {}
    for number, placement in enumerate(place_hunks(diff.hunks, new)):
        hunk = diff.hunks[number]
        if placement.state == "already made":
            dropped += hunk.edits
        elif placement.state == "fits":
            edits = [edit.moved(placement.start - hunk.start) for edit in hunk.edits]
            if doubt := _doubt(tree, hunk, edits, placement.start):
                failed[number] = doubt
            else:
                placed[number] = edits
        else:
            failed[number] = placement.cause
    while True:
        layout, wrong = _lay_out(text, placed)
        if not wrong:
            break
        failed |= dict.fromkeys(wrong, "it would land in another test")
        placed = {number: edits for number, edits in placed.items() if number not in wrong}
    if placed and syntax_error(layout.text()) and not syntax_error(new):
        failed |= dict.fromkeys(placed, WOULD_NOT_COMPILE)
        layout = Layout(text)
    for number, cause in sorted(failed.items()):
        hunk = diff.hunks[number]
        at = text.scopes[HunkMatcher(new).home(hunk)].end
        layout.conflict(
            hunk.edits, hunk.before, hunk.start, slice(at, at), NO_BASE + cause, has_place=False
        )
    return layout.merged(dropped)


def _doubt(tree: BlockTree, hunk: Hunk, edits: list[Edit], start: int) -> str:
    """Why equal context is no proof that the hunk is in its own test and under its own blocks."""
    if tree.outline.source.count(b"".join(hunk.before)) > 1:
        return "its context is in another test too"
    for edit in edits:
        changed = [
            line for line in (*tree.lines[edit.start : edit.end], *edit.lines) if line.strip()
        ]
        above = next(filter(None, map(tree.at.__getitem__, range(edit.start - 1, -1, -1))), None)
        # The edit is under each block above it that is less indented than the edit itself.
        indent = indent_of(changed[0]) if changed else 0
        while above and above.scope is None:
            if above.body and above.indent < indent and _first_clause(above).start < start:
                return "its context does not show the blocks around it"
            above = above.parent
    return ""


def _first_clause(block: Statement) -> Statement:
    while block.follows:
        block = block.follows
    return block


def _lay_out(text: Outline, placed: dict[int, list[Edit]]) -> tuple[Layout, set[int]]:
    """The layout, and the hunks that are not in the test that they name."""
    layout, wrong = Layout(text), set()
    for number, edits in placed.items():
        if all(map(layout.free, edits)):
            for edit in edits:
                layout.add(edit)
        else:
            wrong.add(number)
    final = outline(layout.text())
    now = dict(zip(layout.edits, headed(text, final, layout.edits), strict=True))
    for number, edits in placed.items():
        if number not in wrong and enclosing(now[edit].test for edit in edits) != edits[0].test:
            wrong.add(number)
    return layout, wrong
