"""The stored diff: a plain git diff with full blob ids, written and read back strictly.

Hand-made patches need a forgiving reader, which is in `porter.importing`.
"""

import os
import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from porter.errors import PorterError
from porter.patching.edits import Edit, blob_id, changes, join_reasons, lines_of, splice
from porter.syntax.outline import enclosing

CONTEXT = 3
MODULE = "(module)"
NO_FILE = blob_id(None)
_INDEX = re.compile(rb"index ([0-9a-f]{40})\.\.([0-9a-f]{40})\n")
_HUNK = re.compile(rb"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@ ?(.*)\n")
_BODY = re.compile(rb" *[-+][-+ \\]*")
_RUN = re.compile(rb"(?=[-+])(-*)\+*")


class Damaged(PorterError):
    """A stored diff is not as porter wrote it."""


class Hunk(Struct, frozen=True):
    start: int
    before: list[bytes]  # the lines that it expects, context included
    edits: list[Edit]  # counted from the top of the file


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


def parse(path: str, data: bytes) -> Diff:
    """Read the stored diff of `path`, accounting for every line.

    What a checkout or an editor does to line ends and blank lines is forgiven, since `apply`
    checks the result against the blob id.
    """
    data = data.removeprefix(b"\xef\xbb\xbf")
    if data.partition(b"\n")[0].endswith(b"\r"):
        data = data.replace(b"\r\n", b"\n").removesuffix(b"\r")
    lines = lines_of(data if data.endswith(b"\n") else data + b"\n")
    ids = next(filter(None, map(_INDEX.fullmatch, lines[1:3])), None)
    if ids is None:
        raise Damaged("line 2: there is no index line with two full blob ids")
    old_id, new_id = ids[1].decode(), ids[2].decode()
    header = _header(path, old_id, new_id, has_hunks=(old_id, new_id) != (NO_FILE, blob_id(b"")))
    for at, line in enumerate(header):
        if b"".join(lines[at : at + 1]).rstrip() != line.rstrip():
            raise Damaged(f"line {at + 1}: expected `{os.fsdecode(line).strip()}`")
    signs = bytes([line[0] for line in lines]).replace(b"\n", b" ")
    hunks: list[Hunk] = []
    at, done, growth = len(header), 0, 0
    while at < len(lines):
        if not lines[at].strip():
            at += 1
            continue
        hunk, new_start, after = _read_hunk(lines, signs, at)
        if hunk.start < done or new_start != hunk.start + growth:
            raise Damaged(f"line {at + 1}: this hunk does not follow on from the one before")
        hunks.append(hunk)
        at, done = after, hunk.start + len(hunk.before)
        growth += sum([edit.growth for edit in hunk.edits])
    if not hunks and old_id != NO_FILE:
        raise Damaged(f"line {at}: there is no hunk")
    return Diff(old_id, new_id, hunks)


def _read_hunk(lines: list[bytes], all_signs: bytes, at: int) -> tuple[Hunk, int, int]:
    """The hunk at this line, where it starts in the new file, and the line after it.

    A whole tree has 100,000 such lines, so this works on runs of their first characters.
    """
    header, body = _HUNK.fullmatch(lines[at]), _BODY.match(all_signs, at + 1)
    if header is None or body is None:
        raise Damaged(f"line {at + 1}: this line is in no hunk")
    start, old_count, new_start, new_count = (int(number or 1) for number in header.groups()[:4])
    start, new_start = start - bool(old_count), new_start - bool(new_count)
    test, _, reason = header[5].decode(errors="replace").strip().partition(" # ")
    signs, texts = body[0], [line[1:] or b"\n" for line in lines[at + 1 : body.end()]]
    while (mark := signs.rfind(b"\\")) > 0:  # the line above has no newline
        texts[mark - 1 : mark + 1] = [texts[mark - 1][:-1]]
        signs = signs[:mark] + signs[mark + 1 :]
    while len(signs) - signs.count(b"+") > old_count and (signs[-1:], texts[-1]) == (b" ", b"\n"):
        signs, texts = signs[:-1], texts[:-1]
    if (len(signs) - signs.count(b"+"), len(signs) - signs.count(b"-")) != (old_count, new_count):
        raise Damaged(f"line {at + 1}: the lines of this hunk do not fit its counts")
    before: list[bytes] = []
    edits, done = [], 0
    for run in _RUN.finditer(signs):
        before += texts[done : run.end(1)]
        done, end = run.end(), start + len(before)
        added = tuple(texts[run.end(1) : done])
        edits.append(Edit(end - len(run[1]), end, added, "" if test == MODULE else test, reason))
    return Hunk(start, before + texts[done:], edits), new_start, body.end()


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

    def attempts() -> Iterator[Diff]:
        yield diff
        yield with_crlf(diff)

    for attempt in attempts():
        if all(lines[h.start : h.start + len(h.before)] == h.before for h in attempt.hunks):
            new = b"".join(splice(lines, attempt.edits))
            if blob_id(new) == diff.new_id:
                return new, attempt.edits
    raise Damaged("its hunks do not give the file that its index line names")
