"""Reads and writes files. A kill or a full disk never leaves a file half written."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count, takewhile
from pathlib import Path

PARTIAL = ".porter-partial"
_stages = count()


def read(path: str | Path) -> bytes | None:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None


@contextmanager
def staged(
    path: str | Path, data: bytes, *, executable: bool = False, durable: bool = False
) -> Iterator[str]:
    """Write `data` beside `path`, yield that name, and then move it into place."""
    folder = os.path.dirname(path) or "."
    partial = f"{folder}/.{os.getpid()}-{next(_stages)}{PARTIAL}"
    if not os.path.isdir(folder):
        os.makedirs(folder, exist_ok=True)
    flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW
    descriptor = os.open(partial, flags, 0o777 if executable else 0o666)
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(descriptor)
        yield partial
        os.replace(partial, path)
    except BaseException as error:
        Path(partial).unlink(missing_ok=True)
        if isinstance(error, OSError):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


def write_atomic(
    path: str | Path, data: bytes, *, executable: bool = False, durable: bool = False
) -> None:
    """Write `path` whole or not at all. `durable` is for what cannot be made again."""
    with staged(path, data, executable=executable, durable=durable):
        pass


def remove(path: Path, top: Path) -> None:
    """Delete a file, and the folders below `top` that this leaves empty."""
    path.unlink(missing_ok=True)
    with suppress(OSError):  # the first folder that is not empty
        for folder in takewhile(top.__ne__, path.parents):
            folder.rmdir()


def walk(folder: str | Path, prefix: str = "") -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Every file and link below `folder` with its relative path. No link is followed."""
    if not os.path.isdir(folder):
        return
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name in ("__pycache__", ".git") or entry.name.endswith(PARTIAL):
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from walk(entry.path, f"{prefix}{entry.name}/")
            elif entry.is_symlink() or entry.is_file():
                yield prefix + entry.name, entry
