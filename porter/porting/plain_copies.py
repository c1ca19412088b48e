"""Copies the files that need no port into a new `generated/`. They are most of a tree."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path

from porter.errors import PorterError
from porter.patching.edits import blob_id
from porter.porting.rule_cache import PORTABLE
from porter.porting.unchanged_files import WORTH_A_LIST, UnchangedFiles
from porter.workspace.files import read, write_atomic
from porter.workspace.layout import Workspace
from porter.workspace.parallel import meanwhile


def copying_plain_files(
    workspace: Workspace, paths: set[str]
) -> AbstractContextManager[Callable[[], dict[str, str]]]:
    """If many files with no diff are missing, copy them on another core.

    Yields a function that waits for that, and returns the blob id of each file copied.
    """
    plain = paths & workspace.upstream_files
    if len(plain) >= WORTH_A_LIST:
        plain -= workspace.stored_files | workspace.files_with_conflict_record
        plain -= workspace.generated_files
    if len(plain) < WORTH_A_LIST:
        return nullcontext(dict)
    return meanwhile(_copy, workspace.root, plain)


def _copy(root: Path, paths: set[str]) -> dict[str, str]:
    workspace, ids = Workspace(root), {}
    unchanged, folders, empty = UnchangedFiles(workspace), set(), blob_id(b"")
    for path in sorted(paths):
        with suppress(PorterError, OSError):  # the usual way of writing a file reports it
            source = workspace.at(workspace.upstream, path)
            status = os.stat(source)
            data = (read(source) or b"") if status.st_size else b""
            blob = blob_id(data) if data else empty
            if path.endswith(PORTABLE) and not unchanged.has(path, blob):
                continue  # the rules must see it
            target = workspace.at(workspace.generated, path)
            folder = target.rpartition("/")[0]
            if not data and folder in folders:
                # Thousands are empty markers, which cannot be half written.
                os.close(os.open(target, os.O_WRONLY | os.O_CREAT, 0o666))
            else:
                write_atomic(target, data, executable=bool(status.st_mode & 0o100))
            folders.add(folder)
            ids[path] = blob
    return ids
