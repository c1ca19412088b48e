"""Reads the workspace's files at any commit of its git repository, without a checkout."""

import io
import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from porter.errors import PorterError
from porter.workspace.git import run_git


class History:
    """The repository that holds the workspace at `root`. Paths count from `root`."""

    def __init__(self, root: Path, needed_by: str) -> None:
        self.root, self.git = root, partial(run_git, root)
        if (prefix := self.git("rev-parse", "--show-prefix")) is None:
            raise PorterError(
                f"{needed_by} needs a git repository, and this folder is not in one. "
                "Run `git init`."
            )
        self._prefix = os.fsdecode(prefix).removesuffix("\n")  # from the repository to `root`

    def commit(self, ref: str) -> str:
        found = self.git("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
        if found is None:
            raise PorterError(f"there is no commit `{ref}` here. Run `git fetch`, or name another.")
        return found.decode().strip()

    def fork_point(self, ref: str) -> str:
        """The commit at which this branch left `ref`. A pull request is compared with it."""
        tip = self.commit(ref)
        if fork := self.git("merge-base", "HEAD", tip):
            return fork.decode().strip()
        if self.git("rev-parse", "--is-shallow-repository") == b"true\n":
            raise PorterError(
                f"this clone is too shallow to tell where the branch left `{ref}`. "
                "Run `git fetch --unshallow`."
            )
        return tip

    def other_work_trees(self) -> list[Path]:
        """Where the workspace is in each work tree that `git worktree` has made."""
        lines = os.fsdecode(self.git("worktree", "list", "--porcelain") or b"").split("\n")
        tops = (line.removeprefix("worktree ") for line in lines if line.startswith("worktree "))
        return [Path(top, self._prefix) for top in tops if Path(top, self._prefix) != self.root]

    def files(self, commit: str, *paths: str) -> dict[str, str]:
        """The blob id of each file that a commit has at or under these paths."""
        listing = self.git("ls-tree", "-rz", commit, "--", *paths) or b""
        entries = (os.fsdecode(entry).split("\t", 1) for entry in listing.split(b"\0") if entry)
        return {name: facts.split()[2] for facts, name in entries if facts.split()[1] == "blob"}

    def changed_since(self, commit: str) -> set[str]:
        """The files of the repository that differ from a commit's, or are new."""
        options = "--name-only", "-z", "--no-renames", "--no-relative"
        changed = self._names("diff", *options, commit, "--")
        new = self._names("ls-files", "-z", "--others", "--exclude-standard")
        return {os.path.relpath(f"/{name}", f"/{self._prefix}") for name in changed} | new

    def listed(self, pattern: str) -> set[str]:
        """The files that git has, or would add."""
        return self._names("ls-files", "-z", "--cached", "--others", "--exclude-standard", pattern)

    def _names(self, *arguments: str) -> set[str]:
        if (listing := self.git(*arguments)) is None:
            raise PorterError(f"`git {arguments[0]}` failed. Run `git status` to see why.")
        return set(os.fsdecode(listing).split("\0")[:-1])

    def text(self, commit: str, path: str) -> bytes | None:
        """A file's content at a commit, or None if it was not there."""
        return next(iter(self.blobs(self.files(commit, path).values()).values()), None)

    def blobs(self, ids: Iterable[str]) -> dict[str, bytes]:
        """The content of those of these blobs that the repository has."""
        wanted = "".join(f"{blob}\n" for blob in ids).encode()
        stream = io.BytesIO(self.git("cat-file", "--batch", given=wanted) or b"")
        found = {}
        while header := stream.readline().split():
            if header[-1].isdigit():
                found[header[0].decode()] = stream.read(int(header[-1]) + 1)[:-1]
        return found
