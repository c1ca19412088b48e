"""Keeps what a search has learnt about upstream's files, which is most of its work."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar
from zlib import crc32

import msgspec

from porter.search import file_index
from porter.syntax import outline, tokens
from porter.workspace.files import read, write_atomic
from porter.workspace.layout import Workspace

Value = TypeVar("Value")

_NAME = "find.index"
_Entries = dict[bytes, tuple[str, msgspec.Raw]]  # an entry is decoded only when it is needed


class IndexCache:
    def __init__(self, workspace: Workspace) -> None:
        self._path = workspace.at(workspace.private, _NAME)
        self._entries: _Entries = {}
        with suppress(msgspec.DecodeError):
            self._entries = msgspec.msgpack.decode(read(self._path) or b"", type=_Entries)
        makers = (file_index.__file__, outline.__file__, tokens.__file__)
        self._version = crc32(b"".join(Path(name).read_bytes() for name in makers))
        self._is_changed = False

    def get(self, name: str, key: str, kind: type[Value], make: Callable[[], Value]) -> Value:
        """What `make` gave when it was last called with this name, if the key was the same."""
        slot, key = name.encode(errors="surrogateescape"), f"{self._version} {key}"
        if slot in self._entries and self._entries[slot][0] == key:
            with suppress(msgspec.DecodeError):
                return msgspec.msgpack.decode(self._entries[slot][1], type=kind)
        value = make()
        self._entries[slot] = key, msgspec.Raw(msgspec.msgpack.encode(value))
        self._is_changed = True
        return value

    def save(self) -> None:
        if self._is_changed:
            with suppress(OSError):  # a read-only checkout can do without
                write_atomic(self._path, msgspec.msgpack.encode(self._entries))
