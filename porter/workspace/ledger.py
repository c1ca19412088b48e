"""Records what porter last wrote to `generated/`, to tell an unsaved edit from an old file.

The record is in `.porter/`, with the old texts that a merge may need, and with backups.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from porter.patching.edits import blob_id
from porter.workspace.files import PARTIAL, read, remove, staged, write_atomic
from porter.workspace.layout import Workspace

_BASE_DAYS = 30


class Record(Struct, frozen=True, array_like=True):
    written: str  # a blob id


def is_blob(data: bytes | None, wanted: str) -> bytes | None:
    """`data` if it has this id, as it is or before a checkout gave it CRLF line ends."""
    if data is None or blob_id(data) == wanted:
        return data
    plain = data.replace(b"\r\n", b"\n")
    return plain if plain != data and blob_id(plain) == wanted else None


def keep(workspace: Workspace, data: bytes, known_id: str = "") -> None:
    """Keep a text as a merge base."""
    path = workspace.at(workspace.private, f"bases/{known_id or blob_id(data)}")
    if not os.path.exists(path):
        write_atomic(path, data)


def kept(workspace: Workspace, wanted: str) -> bytes | None:
    return is_blob(workspace.read(workspace.private, f"bases/{wanted}"), wanted)


def forget_bases(workspace: Workspace, needed: set[str]) -> None:
    """The others stay for a while: a git branch that is still on the old upstream needs them."""
    for path in Path(workspace.at(workspace.private, "bases")).glob("*"):
        if path.name in needed:
            path.touch()
        elif time.time() - path.stat().st_mtime > _BASE_DAYS * 24 * 3600:
            path.unlink()


def back_up(workspace: Workspace, name: str, data: bytes) -> str:
    """Keep a copy that porter never deletes, and say where it is."""
    path = workspace.at(workspace.private, f"backups/{blob_id(data)[:10]}/{name}")
    write_atomic(path, data, durable=True)
    return os.path.relpath(path)


class _Logged(Struct, array_like=True):
    path: str
    record: Record
    staged_as: str = ""


class Ledger:
    """A write is staged, logged, then moved into place: after a kill, the stage shows if it was."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._book = workspace.at(workspace.private, "written.json")
        self._log = workspace.at(workspace.private, "writing.jsonl")
        self._descriptor: int | None = None
        self.records: dict[str, Record] = {}
        # With no record, a file that differs from its diffs counts as edited, which is safe.
        with suppress(msgspec.DecodeError):
            self.records = msgspec.json.decode(read(self._book) or b"", type=dict[str, Record])
        *lines, _unfinished = (read(self._log) or b"").split(b"\n")
        with suppress(msgspec.DecodeError):
            logged = [msgspec.json.decode(line, type=_Logged) for line in lines]
            if logged and self._still_staged(logged[-1]):
                logged.pop()
            self.records |= {entry.path: entry.record for entry in logged}
        self._saved = dict(self.records)

    def _still_staged(self, entry: _Logged) -> bool:
        stage = (self.workspace.generated / entry.path).parent / entry.staged_as
        return bool(entry.staged_as) and stage.exists()

    def unsaved(self, path: str, found: bytes | None, final_id: str) -> bool:
        """Whether `found` in `generated/` holds anything that the diffs and porter did not make."""
        if found is None or is_blob(found, final_id) is not None:
            return False
        record = self.records.get(path)
        return record is None or is_blob(found, record.written) is None

    def write(self, path: str, data: bytes, found: bytes | None, record: Record) -> None:
        """Put `data` in `generated/` in place of what was `found` there."""
        workspace = self.workspace
        if found != data:
            target = workspace.at(workspace.generated, path)
            executable = os.access(f"{workspace.upstream}/{path}", os.X_OK)
            with staged(target, data, executable=executable) as stage:
                self._append(_Logged(path, record, os.path.basename(stage)))
        elif self.records.get(path) != record:
            self._append(_Logged(path, record))
        self.records[path] = record

    def delete(self, path: str) -> None:
        generated = self.workspace.generated
        remove(Path(self.workspace.at(generated, path)), generated)
        self.records.pop(path, None)

    def _append(self, entry: _Logged) -> None:
        if self._descriptor is None:
            self._descriptor = os.open(self._log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
        os.write(self._descriptor, msgspec.json.encode(entry) + b"\n")

    def _close_log(self) -> None:
        write_atomic(self._book, msgspec.json.encode(self.records))
        Path(self._log).unlink(missing_ok=True)

    @contextmanager
    def writing(self) -> Iterator["Ledger"]:
        if os.path.exists(self._log):  # the last command was killed
            self._close_log()
            for folder in (self.workspace.patches, self.workspace.generated):
                for stage in folder.rglob(f"*{PARTIAL}"):
                    stage.unlink()
        try:
            yield self
        finally:
            if self._descriptor is not None:
                os.close(self._descriptor)
            if self.records != self._saved or self._descriptor is not None:
                self._close_log()
