"""Conflict markers: writing them and finding them."""

import re
from collections.abc import Sequence

from porter.patching.edits import Edit, join_reasons
from porter.syntax.outline import enclosing

# A bare `=======` is also a heading's underline in a docstring, so it proves nothing.
_MARKER = re.compile(rb"^(?:<{7}|\|{7}|>{7})(?: |\r?$)", re.MULTILINE)


def marker_lines(text: bytes, ruled: bytes | None = None) -> list[int]:
    """The numbers of the lines with conflict markers, unless `ruled` has as many."""
    found = [match.start() for match in _MARKER.finditer(text)]
    if not found or len(found) <= len(_MARKER.findall(ruled or b"")):
        return []
    return [text.count(b"\n", 0, at) + 1 for at in found]


def marked(
    edits: Sequence[Edit],
    base: Sequence[bytes],
    ours: Sequence[bytes],
    new: Sequence[bytes],
    place: slice,
) -> Edit:
    """An edit that shows `ours`, `base` and the `new` lines at `place` between markers."""
    test = enclosing(edit.test for edit in edits)
    reason = join_reasons(edit.reason for edit in edits)
    label = f"hand edit{test and ' in '}{test}: {reason}".encode(errors="replace")
    lines = (
        b"<<<<<<< %b\n" % label,
        *ours,
        b"||||||| what it was made on\n",
        *base,
        b"=======\n",
        *new[place],
        b">>>>>>> what is there now\n",
    )
    ended = tuple(line if line.endswith(b"\n") else line + b"\n" for line in lines)
    return Edit(place.start, place.stop, ended, test, reason)
