"""Placing hand edits when the file that they were made on is not to be had."""

from porter.patching.diffs import Diff, Hunk, with_crlf
from porter.patching.edits import Edit, splice
from porter.patching.hand_edits import headed
from porter.patching.merge import Layout, Merged
from porter.syntax.outline import Outline, enclosing, outline, parent

NO_BASE = "the old upstream is not here, and "


def place(diff: Diff, new: bytes) -> Merged:
    """A hunk goes in only where its context is exact, inside the test that it names."""
    text = outline(new)
    if text.lines and text.lines[0].endswith(b"\r\n"):
        diff = with_crlf(diff)
    dropped: list[Edit] = []
    placed: dict[int, list[Edit]] = {}
    failed: dict[int, str] = {}
    for number, hunk in enumerate(diff.hunks):
        after = splice(hunk.before, [edit.moved(-hunk.start) for edit in hunk.edits])
        spots = _spots(text, hunk, hunk.before)
        made = _spots(text, hunk, after) if hunk.edits[0].test in text.scopes else []
        # At the end of a file, an addition's context is still there once it is made.
        if made and (not spots or (made == spots and len(after) > len(hunk.before))):
            dropped += hunk.edits
        elif len(spots) == 1:
            placed[number] = [edit.moved(spots[0] - hunk.start) for edit in hunk.edits]
        else:
            failed[number] = "its context " + ("repeats" if spots else "changed")
    while True:
        layout, wrong = _lay_out(text, placed)
        if not wrong:
            break
        failed |= dict.fromkeys(wrong, "it would land in another test")
        placed = {number: edits for number, edits in placed.items() if number not in wrong}
    for number, cause in sorted(failed.items()):
        hunk = diff.hunks[number]
        at = text.scopes[_home(text, hunk)].end
        layout.conflict(hunk.edits, hunk.before, hunk.start, slice(at, at), NO_BASE + cause)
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


def _home(text: Outline, hunk: Hunk) -> str:
    """The test that the hunk names or, as it may be adding that test, the class."""
    name = hunk.edits[0].test
    while name not in text.scopes:
        name = parent(name)
    return name


def _spots(text: Outline, hunk: Hunk, wanted: list[bytes]) -> list[int]:
    scope, lead = text.scopes[_home(text, hunk)], hunk.edits[0].start - hunk.start
    # The edit may start among the blank lines above its test.
    starts = range(max(0, scope.start - lead - 2), scope.end - lead + 1)
    return [at for at in starts if text.lines[at : at + len(wanted)] == wanted]
