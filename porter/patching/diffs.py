"""The stored diff: a plain git diff with full blob ids, written and read back strictly.

Hand-made patches go through the same parser, after `porter.importing` has repaired them.
"""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence

from msgspec import Struct

from porter.errors import PorterError
from porter.patching.diff_parser import BadDiff, ParsedHunk, parse_hunks
from porter.patching.edits import Edit, blob_id, changes, join_reasons, splice
from porter.syntax.outline import lines_of
from porter.syntax.test_ids import enclosing

CONTEXT = 3
MODULE = "(module)"
NO_FILE = blob_id(None)
_INDEX = re.compile(rb"^index ([0-9a-f]{40})\.\.([0-9a-f]{40})\r?$", re.MULTILINE)


class Damaged(PorterError):
    """A stored file is not as porter wrote it."""


class DamagedDiff(Damaged):
    """`line` is 0 if the fault is in no single line. Who read the diff adds `name` and `mend`."""

    def __init__(self, line: int, cause: str, name: str = "", mend: str = "") -> None:
        super().__init__(line, cause, name, mend)
        self.line, self.cause, self.name, self.mend = line, cause, name, mend

    def __str__(self) -> str:
        fault = f"line {self.line}: {self.cause}" if self.line else self.cause
        return f"{self.name} is damaged: {fault}. {self.mend}" if self.name else fault


class Hunk(Struct, frozen=True):
    start: int
    before: list[bytes]  # the lines that it expects, context included
    edits: list[Edit]  # counted from the top of the file
    heading: bytes | None = None  # what a hand-made patch has after `@@`; None in a stored diff
    number: int = 1  # of its `@@` line


class Diff(Struct, frozen=True):
    old_id: str
    new_id: str
    hunks: list[Hunk]

    @property
    def edits(self) -> list[Edit]:
        return [edit for hunk in self.hunks for edit in hunk.edits]


def diff(path: str, old: bytes | None, new: bytes) -> bytes:
    """The diff from `old` to `new`, which is empty if they are the same."""
    return render(path, old, new, changes(lines_of(old), lines_of(new)))


def render(path: str, old: bytes | None, new: bytes, edits: Sequence[Edit]) -> bytes:
    """The diff that makes `edits`. A hunk with a reason is headed `Class::test # reason`."""
    if old == new:
        return b""
    out = _header(path, blob_id(old), blob_id(new), has_hunks=bool(edits))
    lines = lines_of(old)
    groups = list(_groups(edits))
    done = growth = 0
    for group, following in zip(groups, [*groups[1:], None], strict=False):
        limit = following[0].start if following else len(lines)
        room = limit - group[-1].end
        after = min(CONTEXT, (room + 1) // 2 if following else room)
        # Both tools take less context below than above to mean the end of the file.
        before = min(after if following else CONTEXT, group[0].start - done)
        start, done = group[0].start - before, group[-1].end + after
        grown = sum(edit.growth for edit in group)
        spans = _span(start, done - start), _span(start + growth, done - start + grown)
        out.append(b"@@ -%b +%b @@%b\n" % (*spans, _heading(group)))
        for edit in group:
            out += _marked(b" ", lines[start : edit.start])
            out += _marked(b"-", lines[edit.start : edit.end]) + _marked(b"+", edit.lines)
            start = edit.end
        out += _marked(b" ", lines[start:done])
        growth += grown
    return b"".join(out)


def _groups(edits: Sequence[Edit]) -> Iterator[list[Edit]]:
    """Edits share a hunk if they are near and headed alike, or if no line parts them."""
    group: list[Edit] = []
    for edit in edits:
        if group and (gap := edit.start - group[-1].end):
            alike = (edit.test, edit.reason) == (group[0].test, group[0].reason)
            if gap > 2 * CONTEXT or not alike:
                yield group
                group = []
        group.append(edit)
    if group:
        yield group


def _heading(group: list[Edit]) -> bytes:
    reason = " ".join(join_reasons(edit.reason for edit in group).split())
    test = enclosing(edit.test for edit in group) or MODULE
    return f" {test} # {reason}".encode(errors="replace") if reason else b""


def _span(start: int, count: int) -> bytes:
    return b"%d" % (start + 1) if count == 1 else b"%d,%d" % (start + bool(count), count)


def _marked(sign: bytes, lines: Sequence[bytes]) -> list[bytes]:
    ending = b"\n\\ No newline at end of file\n"
    return [sign + line + (b"" if line.endswith(b"\n") else ending) for line in lines]


def _quoted(name: str) -> bytes:
    raw = os.fsencode(name)
    escaped = re.sub(rb'[\x00-\x1f"\\]', lambda match: b"\\%03o" % match[0][0], raw)
    return raw if escaped == raw else b'"%b"' % escaped


def _header(path: str, old_id: str, new_id: str, has_hunks: bool) -> list[bytes]:
    old, new = _quoted(f"a/{path}"), _quoted(f"b/{path}")
    tab = b"\t" if " " in path else b""
    header = [b"diff --git %b %b\n" % (old, new)]
    if old_id == NO_FILE:
        header.append(b"new file mode 100644\n")
    header.append(f"index {old_id}..{new_id}\n".encode())
    if has_hunks:
        header.append(b"--- %b\n" % (b"/dev/null" if old_id == NO_FILE else old + tab))
        header.append(b"+++ %b\n" % (new + tab))
    return header


def blob_ids(data: bytes) -> tuple[str, str] | None:
    """The ids of the old and the new file, without the work of parsing the hunks."""
    found = _INDEX.search(data)
    return (found[1].decode(), found[2].decode()) if found else None


def parse(path: str, data: bytes) -> Diff:
    """Read the stored diff of `path`, accounting for every line.

    What a checkout or an editor does to line ends and blank lines is forgiven, since `apply`
    checks the result against the blob id.
    """
    old_id, new_id, parsed = _parse(path, data)
    hunks: list[Hunk] = []
    done = growth = 0
    for each in parsed:
        if each.old_start < done or each.new_start != each.old_start + growth:
            raise DamagedDiff(each.number, "this hunk does not follow on from the one before")
        test, _, reason = each.heading.decode(errors="replace").partition(" # ")
        before, edits = each.old_lines_and_edits("" if test == MODULE else test, reason)
        hunks.append(Hunk(each.old_start, before, edits, number=each.number))
        done = each.old_start + len(before)
        growth += each.signs.count(b"+") - each.signs.count(b"-")
    return Diff(old_id, new_id, hunks)


def changed_lines(path: str, data: bytes) -> dict[int, int]:
    """For each changed line of the new file, the line of the stored diff that shows it."""
    return dict(pair for hunk in _parse(path, data)[2] for pair in hunk.changed_lines())


def _parse(path: str, data: bytes) -> tuple[str, str, list[ParsedHunk]]:
    data = data.removeprefix(BOM_UTF8)
    if data.partition(b"\n")[0].endswith(b"\r"):
        data = data.replace(b"\r\n", b"\n").removesuffix(b"\r")
    lines = lines_of(data if data.endswith(b"\n") else data + b"\n")
    ids = blob_ids(b"".join(lines[1:3]))
    if ids is None:
        raise DamagedDiff(2, "there is no index line with two full blob ids")
    has_hunks = ids != (NO_FILE, blob_id(b""))
    header = _header(path, *ids, has_hunks)
    for at, line in enumerate(header):
        if b"".join(lines[at : at + 1]).rstrip() != line.rstrip():
            raise DamagedDiff(at + 1, f"expected `{os.fsdecode(line).strip()}`")
    if not has_hunks:
        if b"".join(lines[len(header) :]).strip():
            raise DamagedDiff(len(header) + 1, "this line is in no hunk")
        return *ids, []
    try:
        hunks = parse_hunks(lines, len(header) - 2)[1]
    except BadDiff as error:
        raise DamagedDiff(error.line, error.cause) from None
    if not hunks:
        raise DamagedDiff(len(lines), "there is no hunk")
    return *ids, hunks


def with_crlf(diff: Diff) -> Diff:
    """The diff of a CRLF file, after a checkout left no way to tell its line ends from its own."""

    def crlf(lines: Sequence[bytes]) -> list[bytes]:
        return [re.sub(rb"\r?\n", b"\r\n", line) for line in lines]

    def edited(edit: Edit) -> Edit:
        return Edit(edit.start, edit.end, tuple(crlf(edit.lines)), edit.test, edit.reason)

    hunks = [Hunk(h.start, crlf(h.before), list(map(edited, h.edits))) for h in diff.hunks]
    return Diff(diff.old_id, diff.new_id, hunks)


def apply(diff: Diff, old: bytes | None) -> tuple[bytes, list[Edit]]:
    """The new file and the edits that made it, given the very file that `diff` was made from."""
    lines = lines_of(old)
    for has_lost_its_line_ends in False, True:
        attempt = with_crlf(diff) if has_lost_its_line_ends else diff
        if all(lines[h.start : h.start + len(h.before)] == h.before for h in attempt.hunks):
            new = b"".join(splice(lines, attempt.edits))
            if blob_id(new) == diff.new_id:
                return new, attempt.edits
    raise DamagedDiff(0, "its hunks do not give the file that its index line names")
