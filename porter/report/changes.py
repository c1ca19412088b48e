"""What a pull request changes in the ported tests themselves."""

from collections.abc import Iterator

from porter.errors import PorterError
from porter.patching import diffs
from porter.patching.edits import Edit, changes, join_reasons, lines_of
from porter.patching.hand_edits import headed, positions
from porter.report.base import Base
from porter.report.hunks import with_context
from porter.report.model import Change
from porter.syntax.outline import outline
from porter.workspace.stored_diffs import Stored, load


def change_since(base: Base, path: str) -> Change | None:
    """None if the diffs differ and the file does not."""
    try:
        now = load(base.workspace, path)
        old = base.final(path, now.upstream)
    except PorterError as error:
        return Change("unknown", [], str(error))
    new = now.final or b""
    kind = "changed" if base.has_diffs(path) else "newly ported"
    if not base.workspace.has_diffs(path):
        kind = "no longer ported"
    if (old or b"") == new:
        return None
    edits = headed(outline(old or b""), outline(new), changes(lines_of(old), lines_of(new)))
    edits = list(_explained(edits, now))
    # A diff's text names the test only beside a reason, so the edits are put back in its hunks.
    in_order = iter(edits)
    hunks = [
        diffs.Hunk(hunk.start, hunk.before, [next(in_order) for _ in hunk.edits])
        for hunk in diffs.parse(path, diffs.render(path, old, new, edits)).hunks
    ]
    return Change(kind, list(with_context(hunks)))


def _explained(edits: list[Edit], now: Stored) -> Iterator[Edit]:
    """Give each change the reasons of the hand edits that it falls on."""
    by_hand = [(at, at + len(edit.lines), edit.reason) for edit, at in positions(now.edits)]
    for edit, at in positions(edits):
        end = at + len(edit.lines)
        reasons = (
            reason
            for first, last, reason in by_hand
            if (first < end and at < last)
            or (at <= first == last <= end)
            or first <= at == end < last
        )
        yield Edit(edit.start, edit.end, edit.lines, edit.test, join_reasons(reasons))
