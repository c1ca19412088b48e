"""Shortens two versions of a file to what differs, since most of a large file does not."""

import re
from bisect import bisect_left

from porter.patching.edits import Edit, changes, splice
from porter.syntax.outline import lines_of, outline

MARGIN = 3  # lines around a function in which an edit still counts as near it
PLACEHOLDER = b"porter_unchanged_body_"
_PLACEHOLDER_LINE = re.compile(rb"^[ \t\f]*%b(\d+)\n" % PLACEHOLDER, re.MULTILINE)


class ChangedPart:
    """In `old` and `new`, one statement stands for the body of each function with no edit near."""

    def __init__(self, old: bytes, new: bytes) -> None:
        file = outline(old)
        edits = changes(file.lines, lines_of(new))
        ends = [edit.end for edit in edits]
        self._bodies: list[bytes] = []
        cuts = []
        for scope in file.scopes.values() if PLACEHOLDER not in old + new else ():
            at = bisect_left(ends, scope.start - MARGIN)
            is_near = at < len(edits) and edits[at].start <= scope.end + MARGIN
            if not (scope.is_class or is_near or scope.body == scope.end):
                header = file.lines[scope.line]
                indent = header[: -len(header.lstrip())]
                placeholder = b"%b %b%d\n" % (indent, PLACEHOLDER, len(self._bodies))
                cuts.append(Edit(scope.body, scope.end, (placeholder,)))
                self._bodies.append(b"".join(file.lines[scope.body : scope.end]))
        self.old = b"".join(splice(file.lines, cuts))
        self.new = b"".join(splice(file.lines, sorted(cuts + edits, key=lambda edit: edit.start)))

    def whole(self, shortened: bytes) -> bytes:
        """Puts the bodies back."""
        if not self._bodies:
            return shortened
        return _PLACEHOLDER_LINE.sub(lambda found: self._bodies[int(found[1])], shortened)
