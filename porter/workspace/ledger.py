"""What porter last wrote to `generated/`, which is how it tells an unsaved edit from an old file.

It lives in `.porter/`, with the old texts that a merge may need, and with backups.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from porter.patching.edits import blob_id
from porter.workspace.files import PARTIAL, read, remove, write_atomic
from porter.workspace.layout import Workspace


class Record(Struct, frozen=True, array_like=True):
    written: str  # a blob id
    conflict: bool = False


def is_blob(data: bytes | None, wanted: str) -> bytes | None:
    """`data` if it has this id, as it is or before a checkout gave it CRLF line ends."""
    if data is None or blob_id(data) == wanted:
        return data
    plain = data.replace(b"\r\n", b"\n")
    return plain if plain != data and blob_id(plain) == wanted else None


def keep(workspace: Workspace, data: bytes) -> None:
    """Keep a text as a merge base."""
    path = workspace.at(workspace.private, f"bases/{blob_id(data)}")
    if not os.path.exists(path):
        write_atomic(path, data)


def kept(workspace: Workspace, wanted: str) -> bytes | None:
    return is_blob(workspace.read(workspace.private, f"bases/{wanted}"), wanted)


def forget_bases(workspace: Workspace, needed: set[str]) -> None:
    for path in Path(workspace.at(workspace.private, "bases")).glob("*"):
        if path.name not in needed:
            path.unlink()


def back_up(workspace: Workspace, name: str, data: bytes) -> str:
    """Keep a copy that porter never deletes, and say where it is."""
    path = workspace.at(workspace.private, f"backups/{blob_id(data)[:10]}/{name}")
    write_atomic(path, data, durable=True)
    return os.path.relpath(path)


class Ledger:
    """A write is logged before it is made, so after a kill the file shows whether it happened."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._book = workspace.at(workspace.private, "written.json")
        self._log = workspace.at(workspace.private, "writing.jsonl")
        self._descriptor: int | None = None
        self.records: dict[str, Record] = {}
        # With no record, a file that differs from its diffs counts as edited, which is safe.
        with suppress(msgspec.DecodeError):
            self.records = msgspec.json.decode(read(self._book) or b"", type=dict[str, Record])
        for line in (read(self._log) or b"").splitlines():
            with suppress(msgspec.DecodeError):
                path, record = msgspec.json.decode(line, type=tuple[str, Record])
                if blob_id(workspace.read(workspace.generated, path)) == record.written:
                    self.records[path] = record
        self._saved = dict(self.records)

    def unsaved(self, path: str, found: bytes | None, final_id: str) -> bool:
        """Whether `found` in `generated/` holds anything that the diffs and porter did not make."""
        if found is None or is_blob(found, final_id) is not None:
            return False
        record = self.records.get(path)
        return record is None or is_blob(found, record.written) is None

    def in_conflict(self, path: str) -> bool:
        return path in self.records and self.records[path].conflict

    def write(self, path: str, data: bytes, found: bytes | None, record: Record) -> None:
        """Put `data` in `generated/` in place of what was `found` there."""
        workspace = self.workspace
        if self.records.get(path) != record:
            self._announce(path, record)
        if found != data:
            executable = os.access(f"{workspace.upstream}/{path}", os.X_OK)
            write_atomic(workspace.at(workspace.generated, path), data, executable=executable)
        self.records[path] = record

    def delete(self, path: str) -> None:
        generated = self.workspace.generated
        remove(Path(self.workspace.at(generated, path)), generated)
        self.records.pop(path, None)

    def _announce(self, path: str, record: Record) -> None:
        if self._descriptor is None:
            self._descriptor = os.open(self._log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
        os.write(self._descriptor, b"\n" + msgspec.json.encode((path, record)))

    @contextmanager
    def writing(self) -> Iterator["Ledger"]:
        if os.path.exists(self._log):  # the last command was killed
            for folder in (self.workspace.patches, self.workspace.generated):
                for partial in folder.rglob(f"*{PARTIAL}"):
                    partial.unlink()
        try:
            yield self
        finally:
            if self._descriptor is not None:
                os.close(self._descriptor)
            if self.records != self._saved or os.path.exists(self._log):
                write_atomic(self._book, msgspec.json.encode(self.records))
                Path(self._log).unlink(missing_ok=True)
