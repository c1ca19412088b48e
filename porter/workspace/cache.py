"""Keeps slow results in `.porter/` until their inputs, or porter itself, change."""

import hashlib
import sys
from collections.abc import Callable, Container
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

import msgspec

import porter
from porter.workspace.files import read, walk, write_atomic
from porter.workspace.layout import Workspace

Value = TypeVar("Value")
# By name, a digest of the inputs and the result, which is decoded only when it is needed.
_Entries = dict[bytes, tuple[bytes, msgspec.Raw]]


class Cache:
    """One result for each name. The `repr` of its inputs must show all that it depends on."""

    def __init__(self, workspace: Workspace, file_name: str) -> None:
        self._path = workspace.at(workspace.private, file_name)
        self._entries: _Entries = {}
        self._is_changed = False
        with suppress(msgspec.DecodeError):
            self._entries = msgspec.msgpack.decode(read(self._path) or b"", type=_Entries)

    def find(self, name: str, inputs: object, kind: type[Value]) -> Value | None:
        key, value = self._entries.get(_encoded(name), (None, b""))
        if key == _key(inputs):
            with suppress(msgspec.DecodeError):
                return msgspec.msgpack.decode(value, type=kind)
        return None

    def put(self, name: str, inputs: object, value: object) -> None:
        with suppress(UnicodeError):  # msgpack cannot hold text that is not UTF-8
            self._entries[_encoded(name)] = _key(inputs), msgspec.Raw(msgspec.msgpack.encode(value))
            self._is_changed = True

    def get(self, name: str, inputs: object, kind: type[Value], make: Callable[[], Value]) -> Value:
        if (value := self.find(name, inputs, kind)) is None:
            self.put(name, inputs, value := make())
        return value

    def save(self, only: Container[str] | None = None) -> None:
        if self._is_changed:
            kept = {
                name: entry
                for name, entry in self._entries.items()
                if only is None or name.decode(errors="surrogateescape") in only
            }
            with suppress(OSError):  # a read-only checkout can do without
                write_atomic(self._path, msgspec.msgpack.encode(kept))


def _encoded(name: str) -> bytes:
    return name.encode(errors="surrogateescape")


def _key(inputs: object) -> bytes:
    return hashlib.sha1(_fingerprint() + repr(inputs).encode()).digest()


@cache
def _fingerprint() -> bytes:
    """Every file of porter, so that none can be forgotten, and the parsers' versions."""
    digest = hashlib.sha1(repr(sys.version_info[:2]).encode())
    for name, entry in sorted(walk(Path(porter.__file__).parent), key=lambda item: item[0]):
        digest.update(_encoded(name) + (read(entry.path) or b""))
    for library, version in ("libcst", "_version.py"), ("pygit2", "_build.py"):
        if (spec := find_spec(library)) and spec.origin:
            digest.update(Path(spec.origin).with_name(version).read_bytes())
    return digest.digest()
