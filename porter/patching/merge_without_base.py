"""Merges hand edits into a new file when the file that they were made on is not available."""

from porter.patching.diffs import Diff, with_crlf
from porter.patching.edits import Edit
from porter.patching.hand_edits import headed
from porter.patching.hunk_matching import HunkMatcher
from porter.patching.hunk_placement import place_hunks
from porter.patching.merge import Layout, Merged
from porter.syntax.outline import Outline, enclosing, outline

NO_BASE = "the old upstream is not here, and "


def place(diff: Diff, new: bytes) -> Merged:
    """A hunk goes in only where its context is exact, inside the test that it names."""
    text = outline(new)
    if text.lines and text.lines[0].endswith(b"\r\n"):
        diff = with_crlf(diff)
    dropped: list[Edit] = []
    placed: dict[int, list[Edit]] = {}
    failed: dict[int, str] = {}
    for number, placement in enumerate(place_hunks(diff.hunks, new)):
        hunk = diff.hunks[number]
        if placement.state == "already made":
            dropped += hunk.edits
        elif placement.state == "fits":
            placed[number] = [edit.moved(placement.start - hunk.start) for edit in hunk.edits]
        else:
            failed[number] = placement.cause
    while True:
        layout, wrong = _lay_out(text, placed)
        if not wrong:
            break
        failed |= dict.fromkeys(wrong, "it would land in another test")
        placed = {number: edits for number, edits in placed.items() if number not in wrong}
    for number, cause in sorted(failed.items()):
        hunk = diff.hunks[number]
        at = text.scopes[HunkMatcher(new).home(hunk)].end
        layout.conflict(
            hunk.edits, hunk.before, hunk.start, slice(at, at), NO_BASE + cause, has_place=False
        )
    return layout.merged(dropped)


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
