"""Repairs a hand-made patch, so that unidiff can parse it without leaving a changed line out.

`patch`, `git apply` and unidiff all trust the counts of a hunk, and skip the lines beyond them.
Here a hunk runs to the next header, and is then given the right counts.
"""

import codecs
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from unidiff.constants import RE_HUNK_HEADER

from porter.patching.diff_parser import ENCODING, BadDiff

_MAIL = re.compile(rb"(From|commit) [0-9a-f]{40}\b")  # from git format-patch and git show
_GIT_HEADER = re.compile(
    rb"((dis)?similarity )?index |(old|new|new file|deleted file) mode |(rename|copy) (from|to) "
)
_BINARY = re.compile(rb"GIT binary patch|Binary files ")
_OTHER_FORMAT = re.compile(rb"\*{15}$|@@@ ")
_REMARK = re.compile(rb"#|diff |Index: |={10}|Only in |\s*$")


class HunkRepair(NamedTuple):
    """What the repair saw of one hunk."""

    missing: tuple[int, int]  # the old and new lines that its counts promise beyond those it has
    counted_to: int  # the first line beyond its counts, if they fit the lines before that; or 0
    is_last: bool  # the patch ends with it, so it may be cut short


@dataclass
class RepairedFile:
    """The part of a patch that is for one file."""

    number: int
    git_header: list[bytes] = field(default_factory=list)
    lines: list[bytes] = field(default_factory=list)  # `---`, `+++` and the hunks
    numbers: list[int] = field(default_factory=list)  # where each of `lines` is in the patch
    hunks: list[HunkRepair] = field(default_factory=list)
    binary: bytes = b""  # all of git's patch for a binary file

    def add(self, number: int, line: bytes) -> None:
        self.lines.append(line)
        self.numbers.append(number)


def repair(data: bytes) -> tuple[list[RepairedFile], list[int]]:
    """The part for each file, and the numbers of the lines of plain text between them."""
    if b"\r" in data and b"\n" not in data:
        raise BadDiff(1, "its lines end in a lone CR. Save it with LF or CRLF line ends")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise BadDiff(1, "it is saved as UTF-16. Make it with `git diff --output=FILE`")
    repairer = _Repairer(data)
    while repairer.at < len(repairer.lines):
        repairer.step()
    return repairer.files, repairer.skipped


class _Repairer:
    def __init__(self, data: bytes) -> None:
        self.raw = data.removesuffix(b"\n").split(b"\n")
        if codecs.BOM_UTF8 in data:  # patches that were joined with cat have one each
            self.raw = [line.removeprefix(codecs.BOM_UTF8) for line in self.raw]
        self.lines = [line.rstrip(b"\r") for line in self.raw] if b"\r" in data else self.raw
        self.at = 0
        self.files: list[RepairedFile] = []
        self.skipped: list[int] = []
        self.in_mail = self.in_git_header = False

    def line(self, at: int) -> bytes:
        return self.lines[at] if at < len(self.lines) else b""

    def is_file_header(self, at: int) -> bool:
        # A removed "-- x" and an added "++ y" look the same, but for what follows them.
        if not (self.line(at).startswith(b"--- ") and self.line(at + 1).startswith(b"+++ ")):
            return False
        return self.in_git_header or self.line(at + 2)[:2] == b"@@" or b"/" in self.line(at + 1)

    def is_signature(self, at: int) -> bool:
        return self.line(at).rstrip() == b"--" and bool(re.match(rb"\d+\.\d+", self.line(at + 1)))

    def is_header(self, at: int) -> bool:
        starts = b"@@ ", b"diff ", b"Index: "
        return self.line(at).startswith(starts) or self.is_file_header(at) or self.is_signature(at)

    def step(self) -> None:
        line, number = self.line(self.at), self.at + 1
        if line.startswith(b"@@ "):
            return self.take_hunk()
        if line.startswith(b"diff --git "):
            self.files.append(RepairedFile(number, [line + b"\n"]))
            self.in_mail, self.in_git_header = False, True
        elif self.is_file_header(self.at):
            self.take_names(line, self.line(self.at + 1))
            self.at += 1
        elif _MAIL.match(line) or self.is_signature(self.at):
            self.in_mail, self.in_git_header = True, False
        elif self.in_mail:
            pass
        elif self.in_git_header and _GIT_HEADER.match(line):
            self.files[-1].git_header.append(line + b"\n")
        elif self.in_git_header and _BINARY.match(line):
            return self.take_binary()
        elif _OTHER_FORMAT.match(line) or _BINARY.match(line):
            raise BadDiff(number, "this is not a unified diff. Make it with `git diff --binary`")
        elif line.startswith((b"+", b"-")) and not self.is_in_commit_message(line):
            raise BadDiff(number, "this line is in no hunk. Put an `@@` line above its hunk")
        elif self.files and not _REMARK.match(line):
            self.skipped.append(number)
        self.at += 1

    def is_in_commit_message(self, line: bytes) -> bool:
        return not self.files and bool(re.match(rb"- \S|-+$", line))

    def take_names(self, old: bytes, new: bytes) -> None:
        if not self.in_git_header:
            self.files.append(RepairedFile(self.at + 1))
        self.files[-1].add(self.at + 1, old + b"\n")
        self.files[-1].add(self.at + 2, new + b"\n")
        self.in_mail = self.in_git_header = False

    def take_binary(self) -> None:
        file = self.files[-1]
        while self.at < len(self.lines) and not self.is_header(self.at):
            self.at += 1
        file.binary = b"\n".join([*self.lines[file.number - 1 : self.at], b""])
        self.in_git_header = False

    def take_hunk(self) -> None:
        number = self.at + 1
        header = RE_HUNK_HEADER.match(self.line(self.at).decode(ENCODING))
        if not header or any(len(digits or "") > 9 for digits in header.groups()[:4]):
            raise BadDiff(number, "this is not a hunk header like `@@ -1,7 +1,8 @@`")
        if not (self.files and self.files[-1].lines):
            self.take_names(b"--- ", b"+++ ")
        self.in_mail = False
        counts = int(header[2] or 1), int(header[4] or 1)
        end, counted_to = self.find_end(number, counts)
        self.at, is_last = end, end >= len(self.lines)
        signs = b"".join([line[:1] or b" " for line in self.lines[number:end]])
        spare = min(map(int.__sub__, _sizes(signs), counts))
        while spare > 0 and self.lines[end - 1].strip() == b"":
            end, signs, spare = end - 1, signs[:-1], spare - 1
        old, new = _sizes(signs)
        missing = counts[0] - old, counts[1] - new
        if not signs.strip(b" \\"):
            raise BadDiff(number, "this hunk changes nothing: it is damaged or cut short")
        if max(missing) > 0 and not is_last and not self.is_header(self.at):
            raise BadDiff(self.at + 1, "the hunk breaks off here. Start it with a space, + or -")

        file = self.files[-1]
        # A hunk with no old lines names the line before it, and any other names its first line.
        start = max(int(header[1]) - bool(counts[0]), 0) + bool(old)
        repaired = f"@@ -{start},{old} +{header[3]},{new} @@ {header[5]}\n"
        file.add(number, repaired.encode(ENCODING))
        has_crlf_lines = self.raw[number - 1].endswith(b"\r")
        body = (self.lines if has_crlf_lines else self.raw)[number:end]
        file.lines += [(line if line.strip(b"\r") else b" " + line) + b"\n" for line in body]
        file.numbers += range(number + 1, end + 1)
        file.hunks.append(
            HunkRepair(missing, counted_to + 1 if 0 < counted_to < end else 0, is_last)
        )

    def find_end(self, first: int, counts: tuple[int, int]) -> tuple[int, int]:
        """The index after a hunk's lines, and the index at which its counts are met, or 0."""
        (old, new), at, counted_to = counts, first, 0
        header = None  # the first line that looks like one
        while at < len(self.lines):
            sign = self.lines[at][:1]  # empty if an editor took the space of a blank context line
            if sign not in b" +-" and not (self.lines[at].startswith(b"\\ ") and at > first):
                break
            if sign == b"-" and (self.is_file_header(at) or self.is_signature(at)):
                if counted_to:
                    break
                header = at if header is None else header
            old -= sign in b" -"
            new -= sign in b" +"
            at += 1
            if old == new == 0:
                counted_to = at
            elif header is not None and min(old, new) < 0:
                break
        # Lines that look like a header belong to the hunk only if its counts say so.
        return (at, counted_to) if counted_to or header is None else (header, 0)


def _sizes(signs: bytes) -> tuple[int, int]:
    context = signs.count(b" ")
    return context + signs.count(b"-"), context + signs.count(b"+")
