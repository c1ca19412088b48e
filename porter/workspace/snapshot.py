"""Writes a temporary copy of the workspace as it was at an earlier commit."""

import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from porter.patching.diffs import NO_FILE
from porter.workspace import settings
from porter.workspace.expect_names import twin_path
from porter.workspace.files import read, walk, write_atomic
from porter.workspace.git_history import History
from porter.workspace.layout import (
    CONFLICTS_SUFFIX,
    IMPORTS_SUFFIX,
    MANUAL_SUFFIX,
    RULE_SUFFIX,
    Workspace,
)
from porter.workspace.ledger import is_blob, kept
from porter.workspace.other_upstreams import upstream_at
from porter.workspace.stored_diffs import base_id

# What users commit, apart from upstream's files.
COMMITTED = (settings.NAME, "known_failures.txt", "patches", "runtime_patches")
_SOURCES = (".py", ".expect")


class Snapshot(Workspace):
    """It has no generated/.

    At first it holds only the settings and the known failures. Call `fill` once for the rest.
    """

    def __init__(self, root: Path, now: Workspace, history: History, commit: str) -> None:
        super().__init__(root)
        self.commit, self._now, self._history = commit, now, history
        self.committed = history.files(commit, *COMMITTED)  # the blob id of each file
        # False if upstream at its pin is not to be had. Today's files then stand in for those
        # that cannot be found by their ids, so their diffs are stale.
        self.has_own_upstream = True
        write_atomic(root / settings.NAME, b"")
        self._write_committed(name for name in self.committed if "/" not in name)

    def fill(self, paths: Collection[str] | None = None, *, with_data: bool = False) -> None:
        """Write the diffs and the upstream files: those of these paths, or all but plain data."""
        suffixes = RULE_SUFFIX, MANUAL_SUFFIX, CONFLICTS_SUFFIX
        names = {f"patches/{path}{suffix}" for path in paths or () for suffix in suffixes}
        names.update(name for name in self.committed if name.endswith(IMPORTS_SUFFIX))
        self._write_committed(self.committed if paths is None else names & self.committed.keys())
        files = self._upstream_files(paths, with_data)
        self._recover(files)
        for path, content in files.items():
            write_atomic(self.at(self.upstream, path), content)
        # The rules' cache is keyed by content, so it holds for the old files too.
        self.private.mkdir()
        for cache in self._now.private.glob("rules.cache"):
            shutil.copyfile(cache, self.private / cache.name)

    def _write_committed(self, names: Iterable[str]) -> None:
        ids = {name: self.committed[name] for name in names}
        contents = self._history.blobs(ids.values())
        for name, blob in ids.items():
            write_atomic(self.at(self.root, name), contents[blob])

    def _upstream_files(self, paths: Collection[str] | None, with_data: bool) -> dict[str, bytes]:
        now, history, stored = self._now, self._history, self.stored_files

        def is_needed(path: str) -> bool:
            if paths is not None:
                return path in paths or twin_path(path) in paths
            return with_data or path.endswith(_SOURCES) or path in stored or now.has_diffs(path)

        if committed := history.files(self.commit, now.upstream.name):
            ids = {name.partition("/")[2]: blob for name, blob in committed.items()}
            contents = history.blobs(blob for path, blob in ids.items() if is_needed(path))
            return {path: contents[blob] for path, blob in ids.items() if blob in contents}
        folder = upstream_at(now, history, self.settings.upstream)
        self.has_own_upstream = folder is not None
        folder = folder or now.upstream
        if paths is None or any(path.endswith(".expect") for path in paths):
            names = [path for path, _ in walk(folder / "test", "test/") if is_needed(path)]
        else:
            names = [path for path in paths if (folder / path).is_file()]
        top = folder.resolve()  # a link in upstream must not lead out of it
        inside = (path for path in names if (folder / path).resolve().is_relative_to(top))
        return {path: read(folder / path) or b"" for path in inside}

    def _recover(self, files: dict[str, bytes]) -> None:
        """Put in the files that the diffs were made from, if sync or git has kept them."""
        wanted = {}
        for path in self.stored_files:
            blob = base_id(self, path + RULE_SUFFIX) or base_id(self, path + MANUAL_SUFFIX)
            if blob == NO_FILE:
                files.pop(path, None)
            elif blob and is_blob(files.get(path), blob) is None:
                wanted[path] = blob
        in_git = self._history.blobs(wanted.values())
        for path, blob in wanted.items():
            if content := kept(self._now, blob) or in_git.get(blob):
                files[path] = content


@contextmanager
def empty_snapshot(workspace: Workspace, history: History, commit: str) -> Iterator[Snapshot]:
    with TemporaryDirectory(prefix="porter-") as folder:
        yield Snapshot(Path(folder), workspace, history, commit)
