"""The ported files as they were at an earlier commit, rebuilt from the diffs that it holds."""

import os
import subprocess
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

import msgspec

from porter.errors import PorterError
from porter.patching import diffs
from porter.patching.edits import blob_id
from porter.workspace import git_fetch, settings
from porter.workspace.files import read
from porter.workspace.layout import MANUAL_SUFFIX, RULE_SUFFIX, Workspace, file_of
from porter.workspace.ledger import is_blob, kept
from porter.workspace.upstream import is_git

SUFFIXES = (RULE_SUFFIX, MANUAL_SUFFIX)


class Base(ExitStack):
    """Where this branch left `ref`, which is what a pull request is compared with."""

    def __init__(self, workspace: Workspace, ref: str) -> None:
        super().__init__()
        self.workspace, self.ref = workspace, ref
        if self._git("rev-parse", "--git-dir") is None:
            raise PorterError("--base needs a git repository, and this is none. Run `git init`.")
        tip = self._git("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
        if tip is None:
            raise PorterError(f"there is no commit `{ref}` here. Run `git fetch`, or name another.")
        fork = self._git("merge-base", "HEAD", tip.decode().strip())
        self.commit = (fork or tip).decode().strip()
        listing = self._git("ls-tree", "-rz", self.commit, "--", "patches") or b""
        entries = (os.fsdecode(entry).split("\t", 1) for entry in listing.split(b"\0") if entry)
        self.diff_ids = {
            name.removeprefix("patches/"): details.split()[2]
            for details, name in entries
            if name.endswith(RULE_SUFFIX)
        }

    def _git(self, *arguments: str) -> bytes | None:
        done = subprocess.run(["git", *arguments], cwd=self.workspace.root, capture_output=True)
        return None if done.returncode else done.stdout

    def touched(self) -> set[str]:
        """The files with a diff that was added, changed or deleted since."""
        workspace = self.workspace
        return {
            file_of(name)
            for name in workspace.diff_files | self.diff_ids.keys()
            if not is_blob(workspace.read(workspace.patches, name), self.diff_ids.get(name, ""))
        }

    def has_diffs(self, path: str) -> bool:
        return any(path + suffix in self.diff_ids for suffix in SUFFIXES)

    def final(self, path: str, upstream: bytes | None) -> bytes | None:
        """The file as it was ported then. One that had no diff is taken to be today's upstream."""
        text = upstream
        for name in (path + suffix for suffix in SUFFIXES if path + suffix in self.diff_ids):
            diff = diffs.parse(path, self._git("cat-file", "blob", self.diff_ids[name]) or b"")
            if blob_id(text) != diff.old_id:
                text = None if diff.old_id == diffs.NO_FILE else self._recover(path, diff.old_id)
            text, _ = diffs.apply(diff, text)
        return text

    def _recover(self, path: str, wanted: str) -> bytes:
        """An upstream file that has changed since: kept by sync, committed, or fetched again."""
        found = kept(self.workspace, wanted) or self._git("cat-file", "blob", wanted)
        if found is None and self._old_upstream:
            found = is_blob(read(self._old_upstream / path), wanted)
        if found is None:
            raise PorterError("the upstream file that it was ported from is no longer to be had")
        return found

    @cached_property
    def _old_upstream(self) -> Path | None:
        """A checkout of the old pin, from today's source: an old commit names no host to call."""
        old = self._git("show", f"{self.commit}:./{settings.NAME}") or b""
        root, upstream = self.workspace.root, self.workspace.settings.upstream
        try:
            table = msgspec.toml.decode(old.decode("utf-8-sig"))
            pin = msgspec.convert(table.get("upstream"), settings.Upstream).pin
            commit = pin.rpartition("@")[2]
            if not commit.isalnum() or not is_git(root, upstream):
                return None
            url = git_fetch.as_url(root, upstream.source)
            return self.enter_context(git_fetch.checkout(url, commit))[0]
        except (msgspec.MsgspecError, UnicodeError, PorterError):
            return None
