"""Finds upstream's files at the pin of another commit, since git does not hold upstream_tests/."""

import hashlib
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from porter.errors import PorterError
from porter.workspace import git_fetch
from porter.workspace.git_history import History
from porter.workspace.layout import Workspace
from porter.workspace.settings import Upstream
from porter.workspace.upstream import Synced, folder_pin, is_git

_MOST_KEPT = 8


def upstream_at(now: Workspace, history: History, wanted: Upstream) -> Path | None:
    """A folder with `test/` at the wanted pin, or None if there is no way to get it."""
    synced = Synced.load(now).pin
    is_here = wanted.pin == (now.settings.upstream.pin if synced is None else synced)
    if is_here and now.upstream.is_dir():
        return now.upstream
    name = hashlib.sha1(wanted.pin.rpartition("@")[2].encode()).hexdigest()
    kept = Path(now.at(now.private, f"upstreams/{name}"))
    if kept.is_dir():
        with suppress(OSError):
            kept.touch()
        return kept
    for other in map(Workspace, history.other_work_trees()):
        with suppress(PorterError):
            if wanted.pin and Synced.load(other).pin == wanted.pin and other.upstream.is_dir():
                return other.upstream
    # Only today's settings may name a host to call. Any commit may name a folder on this machine.
    sources = [now.settings.upstream.source]
    sources += [] if git_fetch.is_url(wanted.source) else [wanted.source]
    for source in dict.fromkeys(sources):
        with suppress(PorterError, OSError):
            if _copy(now, source, wanted.pin, kept):
                _forget_oldest(kept.parent)
                return kept
    return None


def _copy(now: Workspace, source: str, pin: str, kept: Path) -> bool:
    commit = pin.rpartition("@")[2]
    if not commit.isalnum():
        return False
    if not is_git(now.root, Upstream(source, commit if "@" in pin else "")):
        folder = now.root / os.path.expanduser(source)
        return folder_pin(folder) == pin and _keep(
            folder, kept, partial(shutil.copytree, symlinks=True)
        )
    with git_fetch.checkout(git_fetch.as_url(now.root, source), commit) as (folder, _):
        return _keep(folder, kept, shutil.move)


def _keep(folder: Path, kept: Path, bring: Callable[[Path, Path], object]) -> bool:
    """The copy appears whole or not at all."""
    if (folder / "test").is_symlink():
        return False
    kept.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=kept.parent, prefix=".") as stage:
        Path(stage, "new").mkdir()
        bring(folder / "test", Path(stage, "new", "test"))
        Path(stage, "new").rename(kept)
    return True


def _forget_oldest(folder: Path) -> None:
    copies = (each for each in folder.iterdir() if not each.name.startswith("."))
    for copy in sorted(copies, key=lambda each: each.stat().st_mtime)[:-_MOST_KEPT]:
        shutil.rmtree(copy)
