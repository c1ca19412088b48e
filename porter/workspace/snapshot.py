"""Writes a temporary copy of the workspace as it was at an earlier commit."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from porter.errors import PorterError
from porter.patching.diffs import NO_FILE
from porter.workspace import git_fetch, settings
from porter.workspace.files import read, walk
from porter.workspace.git_history import History
from porter.workspace.layout import MANUAL_SUFFIX, RULE_SUFFIX, Workspace
from porter.workspace.ledger import is_blob, kept
from porter.workspace.stored_diffs import base_id
from porter.workspace.upstream import is_git

# What users commit, apart from upstream's files.
COMMITTED = (settings.NAME, "known_failures.txt", "patches", "runtime_patches")
_SOURCES = (".py", ".expect")


@contextmanager
def snapshot(workspace: Workspace, history: History, commit: str) -> Iterator[Workspace]:
    """The workspace at `commit`, with no generated/ and without upstream's data files.

    Where the old upstream file cannot be found, today's stands in for it, so its diffs are stale.
    """
    with TemporaryDirectory(prefix="porter-") as folder:
        old = Workspace(Path(folder))
        listed = history.files(commit, *COMMITTED)
        contents = history.blobs(listed.values())
        for name, blob in listed.items():
            _write(old, old.root, name, contents[blob])
        if settings.NAME not in listed:
            _write(old, old.root, settings.NAME, b"")
        _fill_upstream(old, workspace, history, commit)
        # The caches are keyed by content, so they hold for the old files too.
        old.private.mkdir()
        for cache in workspace.private.glob("*.cache"):
            shutil.copyfile(cache, old.private / cache.name)
        yield Workspace(old.root)


def _write(workspace: Workspace, folder: Path, name: str, content: bytes) -> None:
    path = Path(workspace.at(folder, name))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def _fill_upstream(old: Workspace, now: Workspace, history: History, commit: str) -> None:
    stored = old.stored_files

    def is_needed(path: str) -> bool:
        return path.endswith(_SOURCES) or path in stored or now.has_diffs(path)

    if committed := history.files(commit, now.upstream.name):
        ids = {name.partition("/")[2]: blob for name, blob in committed.items()}
        contents = history.blobs(blob for path, blob in ids.items() if is_needed(path))
        files = {path: contents[blob] for path, blob in ids.items() if blob in contents}
    else:
        paths = filter(is_needed, now.upstream_files)
        files = {path: now.read(now.upstream, path) or b"" for path in paths}
    _recover(files, old, now, history)
    if not committed and old.settings.upstream.pin != now.settings.upstream.pin:
        with suppress(PorterError), _old_checkout(old, now) as folder:
            paths = filter(is_needed, (path for path, _ in walk(folder / "test", "test/")))
            files = {
                path: read(folder / path) or b""
                for path in paths
                if not (folder / path).is_symlink()
            }
    for path, content in files.items():
        _write(old, old.upstream, path, content)


def _recover(files: dict[str, bytes], old: Workspace, now: Workspace, history: History) -> None:
    """Put in the files that the old diffs were made from, if sync or git has kept them."""
    wanted = {}
    for path in old.stored_files:
        blob = base_id(old, path + RULE_SUFFIX) or base_id(old, path + MANUAL_SUFFIX)
        if blob == NO_FILE:
            files.pop(path, None)
        elif blob and is_blob(files.get(path), blob) is None:
            wanted[path] = blob
    in_git = history.blobs(wanted.values())
    for path, blob in wanted.items():
        if content := kept(now, blob) or in_git.get(blob):
            files[path] = content


@contextmanager
def _old_checkout(old: Workspace, now: Workspace) -> Iterator[Path]:
    """Upstream at the old pin. It comes from today's source, so an old commit picks no host."""
    commit, upstream = old.settings.upstream.pin.rpartition("@")[2], now.settings.upstream
    if not commit.isalnum() or not is_git(now.root, upstream):
        raise PorterError("upstream is not a git repository")
    with git_fetch.checkout(git_fetch.as_url(now.root, upstream.source), commit) as (folder, _):
        yield folder
