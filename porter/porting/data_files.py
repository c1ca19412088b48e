"""The first copy of upstream's data files into `generated/`. They are most of a tree."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from porter.errors import PorterError
from porter.patching.edits import blob_id
from porter.porting.rule_cache import PORTABLE
from porter.workspace.files import write_atomic
from porter.workspace.layout import Workspace
from porter.workspace.parallel import meanwhile

WORTH_A_PROCESS = 1000


def copying_data(
    workspace: Workspace, paths: set[str]
) -> AbstractContextManager[Callable[[], dict[str, str]]]:
    """If many data files are missing, copy them on another core. Yields what waits for it."""
    data = {path for path in paths & workspace.upstream_files if not path.endswith(PORTABLE)}
    if len(data) >= WORTH_A_PROCESS:
        data -= workspace.stored_files | workspace.generated_files
    if len(data) < WORTH_A_PROCESS:
        return nullcontext(dict)
    return meanwhile(_copy, workspace.root, data)


def _copy(root: Path, paths: set[str]) -> dict[str, str]:
    """The id of each file copied. One that is refused is left for the usual way to report."""
    workspace, ids = Workspace(root), {}
    for path in sorted(paths):
        try:
            source = workspace.at(workspace.upstream, path)
            target = workspace.at(workspace.generated, path)
        except PorterError:
            continue
        status = os.stat(source)
        data = Path(source).read_bytes() if status.st_size else b""
        if not data and os.path.isdir(os.path.dirname(target)):
            # Thousands are empty markers, which cannot be half written.
            os.close(os.open(target, os.O_WRONLY | os.O_CREAT, 0o666))
        else:
            write_atomic(target, data, executable=bool(status.st_mode & 0o100))
        ids[path] = blob_id(data)
    return ids
