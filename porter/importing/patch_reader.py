"""Reads a hand-made patch: repairs it, parses it, and keeps the number of each of its lines."""

import codecs
import os
import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PureWindowsPath
from typing import NamedTuple

from unidiff.constants import DEV_NULL, RE_PATCH_FILE_PREFIX

from porter.importing.patch_repair import HunkRepair, RepairedFile, repair
from porter.patching.diff_parser import ENCODING, BadDiff, ParsedHunk, parse_file, parse_hunks
from porter.patching.diffs import Hunk

_INDEX = re.compile(rb"^index ([0-9a-f]+)\.\.([0-9a-f]+)", re.MULTILINE)
_ORIGIN = re.compile(rb"^(rename|copy) from (.*)\n\1 to (.*)", re.MULTILINE)


class PatchLine(NamedTuple):
    number: int  # in the patch
    sign: str  # " ", "-" or "+"
    text: bytes  # without its line end
    end: bytes  # empty before "\ No newline at end of file"

    @property
    def decoded(self) -> str:
        return self.text.decode(errors="surrogateescape")


@dataclass
class PatchHunk:
    parsed: ParsedHunk
    offset: int  # from a line of the repaired text to the same line of the patch
    repair: HunkRepair

    @property
    def number(self) -> int:
        """The number of its `@@` line."""
        return self.parsed.number + self.offset

    @cached_property
    def hunk(self) -> Hunk:
        parsed = self.parsed
        return Hunk(parsed.old_start, *parsed.old_lines_and_edits(), parsed.heading)

    @cached_property
    def lines(self) -> list[PatchLine]:
        return self._lines(" +-")

    @cached_property
    def changed_lines(self) -> list[PatchLine]:
        return self._lines("+-")

    def _lines(self, signs: str) -> list[PatchLine]:
        parsed, lines = self.parsed, []
        for row, sign, whole in zip(
            parsed.numbers, parsed.signs.decode(), parsed.texts, strict=True
        ):
            if sign in signs:
                text = whole.rstrip(b"\r\n")
                lines.append(PatchLine(row + self.offset, sign, text, whole[len(text) :]))
        return lines


@dataclass
class FilePatch:
    """What a patch does to one file."""

    number: int
    path: str = ""  # empty for hunks with no file header
    hunks: list[PatchHunk] = field(default_factory=list)
    blobs: tuple[str, str] | None = None  # from git's index line, often shortened
    origin: str = ""  # the file that it is a copy of, or was renamed from
    creates: bool = False
    deletes: bool = False
    changes_mode: bool = False
    is_link: bool = False  # or a submodule
    binary: bytes = b""  # git's patch for a binary file
    unended_line: int = 0  # the patch's last line, if that has no line end
    notes: list[str] = field(default_factory=list)


def read_patch(data: bytes) -> list[FilePatch]:
    """The parts of a patch, one for each file. Raises BadDiff for a patch that is malformed."""
    repaired, skipped = repair(data)
    if not repaired:
        raise BadDiff(1, "there is no unified diff in it. Make it with `git diff --output=FILE`")
    files = [file for each in repaired for file in _read_file(each)]
    if not data.endswith(b"\n"):
        files[-1].unended_line = data.count(b"\n") + 1
    if skipped:
        files[0].notes.append(f"text outside the hunks was skipped, first on line {skipped[0]}")
    return files


def _read_file(repaired: RepairedFile) -> list[FilePatch]:
    """A rename gives two parts: the new file, and the deletion of the old one."""
    number, git_header = repaired.number, b"".join(repaired.git_header)
    file = FilePatch(number, binary=repaired.binary)
    if git_header:
        _read_git_header(file, repaired)
    if repaired.lines:
        try:
            parsed, hunks = parse_hunks(repaired.lines, 0)
        except BadDiff as error:
            raise BadDiff(repaired.numbers[error.line - 1], error.cause) from None
        old = _path(parsed.source_file, repaired.numbers[0])
        new = _path(parsed.target_file, repaired.numbers[1])
        if old == new == DEV_NULL:
            raise BadDiff(number, "it names no file")
        file.path = (old if new == DEV_NULL else new) or file.path
        file.creates |= old == DEV_NULL
        file.deletes |= new == DEV_NULL
        pairs = zip(hunks, repaired.hunks, strict=True)
        file.hunks = [
            PatchHunk(hunk, repaired.numbers[hunk.number - 1] - hunk.number, seen)
            for hunk, seen in pairs
        ]
    if moved := _ORIGIN.search(git_header):
        file.origin, file.path = (_path(moved[n].decode(ENCODING), number) for n in (2, 3))
        if moved[1] == b"rename":
            return [file, FilePatch(number, file.origin, deletes=True)]
    elif not (file.hunks or file.binary or file.changes_mode or file.creates or file.deletes):
        raise BadDiff(number, "no hunk follows this header: the patch is cut short")
    return [file]


def _read_git_header(file: FilePatch, repaired: RepairedFile) -> None:
    try:
        header = parse_file(repaired.git_header)
    except BadDiff:
        raise BadDiff(file.number, "this `diff --git` line does not name two files") from None
    if not (repaired.lines and repaired.lines[1][4:].strip()):
        deletes = header.target_file == DEV_NULL
        file.path = _path(header.source_file if deletes else header.target_file, file.number)
    file.creates, file.deletes = header.source_file == DEV_NULL, header.target_file == DEV_NULL
    modes = {header.source_mode, header.target_mode} - {None}
    file.changes_mode = len(modes) > 1
    file.is_link = header.is_symlink or header.is_submodule
    if index := _INDEX.search(b"".join(repaired.git_header)):
        file.blobs = index[1].decode(), index[2].decode()


def _path(parsed_name: str, number: int) -> str:
    """The path that a header names, rooted at a PyTorch checkout."""
    raw = parsed_name.encode(ENCODING).strip()
    if len(raw) > 1 and raw[:1] == raw[-1:] == b'"':
        try:
            raw = codecs.escape_decode(raw[1:-1])[0]
        except ValueError:
            shown = os.fsdecode(raw)
            raise BadDiff(number, f"the path {shown} is not quoted as git quotes") from None
    name = os.fsdecode(raw)
    if name == DEV_NULL:
        return name
    # Read the Windows way, it is split at both kinds of slash, and C:\ is absolute too.
    path = PureWindowsPath(RE_PATCH_FILE_PREFIX.sub("", name))
    if path.anchor or ".." in path.parts or "\0" in name:
        raise BadDiff(number, f"the path {name!r} leaves the workspace")
    parts = path.parts
    if parts[1:2] == ("test",) and not RE_PATCH_FILE_PREFIX.match(name) and parts[0] != "test":
        parts = parts[1:]  # diff -ru old/test new/test
    return "/".join(parts)
