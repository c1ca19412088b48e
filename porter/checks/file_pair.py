"""A file as upstream has it and as it is ported, parsed side by side."""

import ast
from bisect import bisect_right
from collections.abc import Iterator

from porter.patching.edits import changes, lines_of
from porter.patching.hand_edits import positions
from porter.rewrite.analysis import scopes
from porter.syntax.outline import outline


class Pair:
    def __init__(self, path: str, upstream: bytes, final: bytes) -> None:
        self.path = path
        self.upstream, self.final = upstream, final
        self.edits = changes(lines_of(upstream), lines_of(final))
        self._starts = [edit.start for edit in self.edits]
        self._final_starts = [at for _, at in positions(self.edits)]

    def final_line(self, line: int) -> int:
        """Where a line of upstream is in the final file, or where it was taken out."""
        at = bisect_right(self._starts, line - 1) - 1
        if at < 0:
            return line
        edit, top = self.edits[at], self._final_starts[at]
        if line > edit.end:
            return line - edit.end + top + len(edit.lines)
        return top + max(1, min(line - edit.start, len(edit.lines)))

    def upstream_line(self, line: int) -> int:
        """Where a line of the final file is in upstream, or the line that it was added after."""
        at = bisect_right(self._final_starts, line - 1) - 1
        if at < 0:
            return line
        edit, top = self.edits[at], self._final_starts[at]
        if line > top + len(edit.lines):
            return line - top - len(edit.lines) + edit.end
        return max(1, min(edit.start + line - top, edit.end))

    def changed_parts(self) -> tuple[bytes, bytes]:
        """Both sources with each function that they share emptied, and every line in its place.

        Such a function holds no finding, and most of a file is such functions.
        """
        old, new = lines_of(self.upstream), lines_of(self.final)
        for start, end, shift in self._shared_bodies():
            indent = new[start - 1].partition(b"def ")[0]
            emptied = [indent + b" pass\n", *[b"\n"] * (end - start - 1)]
            new[start:end] = old[start - shift : end - shift] = emptied
        return b"".join(old), b"".join(new)

    def _shared_bodies(self) -> Iterator[tuple[int, int, int]]:
        """The lines of each unchanged function's body, and how far below upstream's they are."""
        layout = outline(self.final)
        for scope in layout.scopes.values():
            if scope.is_class:
                continue
            at = bisect_right(self._final_starts, scope.end) - 1
            shift = 0
            if at >= 0:
                edit = self.edits[at]
                edit_end = self._final_starts[at] + len(edit.lines)
                if edit_end >= scope.start:
                    continue
                shift = edit_end - edit.end
            head = layout.lines[scope.start : scope.end]
            for offset, line in enumerate(head[:-1]):
                if line.lstrip().startswith(b"def "):
                    if line.rstrip().endswith(b"):"):
                        yield scope.start + offset + 1, scope.end, shift
                    break


def dotted(node: ast.AST) -> str:
    """`a.b.c` for that expression. What is not a name leaves its part empty, as in `.b.c`."""
    return ".".join(scopes.dotted(node))
