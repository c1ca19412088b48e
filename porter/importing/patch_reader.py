"""Reads a hand-made patch so that each of its lines is part of a hunk, a header, or an error.

`patch`, `git apply` and unidiff's parser all trust a hunk's counts and skip what lies beyond them.
Here a hunk runs to the next header, and its counts only say whether it may have been cut short.
"""

import codecs
import os
import re
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import PureWindowsPath
from typing import NamedTuple

from unidiff.constants import (
    DEV_NULL,
    RE_DIFF_GIT_HEADER,
    RE_HUNK_HEADER,
    RE_PATCH_FILE_PREFIX,
)

MAIL = re.compile(rb"(From|commit) [0-9a-f]{40}\b")  # git format-patch, git show
INDEX = re.compile(rb"index ([0-9a-f]+)\.\.([0-9a-f]+)")
MODE = re.compile(rb"(old|new|new file|deleted file) mode (\d+)")
UNSUPPORTED = re.compile(rb"GIT binary patch|Binary files |(rename|copy) from |\*{15}$|@@@ ")
REMARK = re.compile(rb"#|diff |Index: |={10}|Only in |\s*$")


class Refused(Exception):
    """This patch cannot be applied in full: it is bad input."""

    code = 2

    def __init__(self, line: int, cause: str):
        super().__init__(line, cause)
        self.line, self.cause = line, cause


class Misfit(Refused):
    """The patch is sound, but not for this upstream or beside these hand edits."""

    code = 1


class Line(NamedTuple):
    number: int  # in the patch
    sign: str  # " ", "-" or "+"
    text: bytes  # without its line end
    end: bytes  # empty before "\ No newline at end of file"


class Change(NamedTuple):
    """A run of removed and added lines, which starts at index `at` of the old file."""

    at: int
    removed: list[Line]
    added: list[Line]


@dataclass
class Hunk:
    number: int
    start: int  # index of its first old line, by its header
    counts: tuple[int, int]
    heading: str
    lines: list[Line] = field(default_factory=list)
    last: bool = False  # the patch ends with it, so it may have been cut

    def side(self, sign: str) -> list[Line]:
        return [line for line in self.lines if line.sign in (" ", sign)]

    def changes(self, start: int) -> list[Change]:
        changes = []
        for is_context, run in groupby(self.lines, key=lambda line: line.sign == " "):
            lines = list(run)
            old = [line for line in lines if line.sign != "+"]
            if not is_context:
                changes.append(Change(start, old, [line for line in lines if line.sign == "+"]))
            start += len(old)
        return changes

    @property
    def missing(self) -> tuple[int, int]:
        """How many old and new lines the header promises beyond those that are there."""
        return self.counts[0] - len(self.side("-")), self.counts[1] - len(self.side("+"))


@dataclass
class FilePatch:
    number: int
    path: str  # empty for hunks with no file header
    hunks: list[Hunk] = field(default_factory=list)
    blobs: tuple[str, str] | None = None  # from git's index line, often abbreviated
    creates: bool = False
    deletes: bool = False
    changes_mode: bool = False
    open_line: int = 0  # the patch's last line, if that has no line end


def read(data: bytes) -> list[FilePatch]:
    """The parts of a patch, one for each file header."""
    if b"\r" in data and b"\n" not in data:
        raise Refused(1, "its lines end in a lone CR. Save it with LF or CRLF line ends")
    reader = _Reader(data)
    while reader.at < len(reader.lines):
        reader.step()
    if not reader.files:
        raise Refused(1, "there is no unified diff in it. Make it with `git diff --output=FILE`")
    for file in reader.files:
        if not (file.hunks or file.changes_mode or file.creates or file.deletes):
            raise Refused(file.number, "no hunk follows this header: the patch is cut short")
    if not data.endswith(b"\n"):
        reader.files[-1].open_line = len(reader.lines)
    return reader.files


class _Reader:
    def __init__(self, data: bytes):
        # Patches that were joined with cat have a BOM each.
        raw = [line.removeprefix(codecs.BOM_UTF8) for line in data.removesuffix(b"\n").split(b"\n")]
        self.raw = raw
        self.lines = [line.rstrip(b"\r") for line in raw]
        self.at = 0
        self.files: list[FilePatch] = []
        self.in_mail = False
        self.in_git_header = False

    def peek(self, ahead: int = 0) -> bytes:
        return self.lines[self.at + ahead] if self.at + ahead < len(self.lines) else b""

    def at_names(self) -> bool:
        # A removed "-- x" and an added "++ y" look the same, but for what follows them.
        return (
            self.peek().startswith(b"--- ")
            and self.peek(1).startswith(b"+++ ")
            and (self.in_git_header or self.peek(2).startswith(b"@@") or b"/" in self.peek(1))
        )

    def at_signature(self) -> bool:
        return self.peek().rstrip() == b"--" and bool(re.match(rb"\d+\.\d+", self.peek(1)))

    def step(self) -> None:
        line, number = self.peek(), self.at + 1
        if line.startswith(b"@@ "):
            self.read_hunk()
            return
        if line.startswith(b"diff --git "):
            names = RE_DIFF_GIT_HEADER.match(os.fsdecode(line))
            self.files.append(FilePatch(number, _path(names["target"], number) if names else ""))
            self.in_mail, self.in_git_header = False, True
        elif self.at_names():
            self.read_names()
        elif MAIL.match(line) or self.at_signature():
            self.in_mail, self.in_git_header = True, False
        elif self.in_mail:
            pass
        elif UNSUPPORTED.match(line):
            raise Refused(number, "only a unified diff of text, with no rename, can be imported")
        elif self.in_git_header and (index := INDEX.match(line)):
            self.files[-1].blobs = index[1].decode(), index[2].decode()
        elif self.in_git_header and (mode := MODE.match(line)):
            if not mode[2].startswith(b"100"):
                raise Refused(number, "it is for a link or a submodule, not for a file")
            self.files[-1].creates |= mode[1] == b"new file"
            self.files[-1].deletes |= mode[1] == b"deleted file"
            self.files[-1].changes_mode |= mode[1] == b"new"
        elif line.startswith((b"+", b"-")):
            raise Refused(number, "this line is in no hunk. Put an `@@` line above its hunk")
        elif self.files and not REMARK.match(line):
            raise Refused(number, "this line is neither a header nor part of a hunk")
        self.at += 1

    def read_names(self) -> None:
        number = self.at + 1
        old, new = (_path(os.fsdecode(self.peek(n)[4:]), number + n) for n in (0, 1))
        if old == new == DEV_NULL:
            raise Refused(number, "it names no file")
        if not self.in_git_header:
            self.files.append(FilePatch(number, ""))
        file = self.files[-1]
        file.path = old if new == DEV_NULL else new
        file.creates |= old == DEV_NULL
        file.deletes |= new == DEV_NULL
        self.in_mail = self.in_git_header = False
        self.at += 1

    def read_hunk(self) -> None:
        header = RE_HUNK_HEADER.match(self.peek().decode(errors="replace"))
        if not header:
            raise Refused(self.at + 1, "this is not a hunk header like `@@ -1,7 +1,8 @@`")
        counts = int(header[2] or 1), int(header[4] or 1)
        start = max(int(header[1]) - bool(counts[0]), 0)
        hunk = Hunk(self.at + 1, start, counts, header[5].strip())
        crlf_patch = self.raw[self.at].endswith(b"\r")
        self.in_mail = self.in_git_header = False
        self.at += 1
        while self.at < len(self.lines) and not (self.at_names() or self.at_signature()):
            line = self.peek()
            end = b"\r\n" if self.raw[self.at].endswith(b"\r") and not crlf_patch else b"\n"
            if line.startswith(b"\\ ") and hunk.lines:
                hunk.lines[-1] = hunk.lines[-1]._replace(end=b"")
            elif line[:1] in b" +-":  # or empty: editors strip a blank context line's space
                hunk.lines.append(Line(self.at + 1, line[:1].decode() or " ", line[1:], end))
            else:
                break
            self.at += 1
        hunk.last = self.at >= len(self.lines)

        spare = -min(hunk.missing)
        while spare > 0 and hunk.lines[-1].sign == " " and not hunk.lines[-1].text.strip():
            hunk.lines.pop()
            spare -= 1
        if all(line.sign == " " for line in hunk.lines):
            raise Refused(hunk.number, "this hunk changes nothing: it is damaged or cut short")
        if max(hunk.missing) > 0 and not hunk.last and not self.at_header():
            raise Refused(self.at + 1, "the hunk breaks off here. Start it with a space, + or -")
        if not self.files:
            self.files.append(FilePatch(hunk.number, ""))
        self.files[-1].hunks.append(hunk)

    def at_header(self) -> bool:
        starts = b"@@ ", b"diff ", b"Index: "
        return self.peek().startswith(starts) or self.at_names() or self.at_signature()


def _path(name: str, number: int) -> str:
    """The path that a header names, rooted at a PyTorch checkout."""
    name = name.split("\t")[0].strip()
    if len(name) > 1 and name[0] == name[-1] == '"':
        try:
            name = os.fsdecode(codecs.escape_decode(os.fsencode(name[1:-1]))[0])
        except ValueError:
            raise Refused(number, f"the path {name} is not quoted as git quotes") from None
    if name == DEV_NULL:
        return name
    # Read the Windows way, it is split at both kinds of slash, and C:\ is absolute too.
    path = PureWindowsPath(RE_PATCH_FILE_PREFIX.sub("", name))
    if path.anchor or ".." in path.parts or "\0" in name:
        raise Refused(number, f"the path {name!r} leaves the workspace")
    parts = path.parts
    if parts[1:2] == ("test",) and not RE_PATCH_FILE_PREFIX.match(name) and parts[0] != "test":
        parts = parts[1:]  # diff -ru old/test new/test
    return "/".join(parts)
