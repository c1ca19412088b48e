"""Fetches upstream's `test/` folder from git: one commit, and no other folder."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from porter.errors import PorterError
from porter.workspace.git import GitFailed, run_git_in_temporary, temporary_repository


def is_url(source: str) -> bool:
    return bool(re.match(r"\w[\w+.-]*://|[^/]+:", source))


def as_url(root: Path, source: str) -> str:
    """Git makes a shallow fetch from a folder only if it is given as a URL."""
    return source if is_url(source) else (root / os.path.expanduser(source)).resolve().as_uri()


def check_source(source: str, ref: str) -> None:
    if source.startswith("-") or not source.strip() or re.match(r"\w+::", source):
        raise PorterError(f"`{source}` is not a git URL or a folder. Give another with --upstream.")
    if re.match(r"https?://", source) and urlsplit(source).password:
        raise PorterError(
            "the URL holds a password, which porter.toml would publish. "
            "Leave it out and use a git credential helper."
        )
    if re.search(r"^[-+]|[\s:*^~?\[\\]", ref):
        raise PorterError(f"`{ref}` is not a branch, a tag or a commit. Give another with --ref.")


@contextmanager
def checkout(url: str, ref: str) -> Iterator[tuple[Path, str]]:
    """A folder with `test/` and `version.txt` at `ref`, and the commit that this is."""
    try:
        with temporary_repository() as folder:
            git = partial(run_git_in_temporary, folder)
            git("remote", "add", "--", "origin", url)
            git("sparse-checkout", "set", "--no-cone", "/test/", "/version.txt")
            git("fetch", "--depth=1", "--filter=blob:none", "--no-tags", "--", "origin", ref)
            commit = git("rev-parse", "FETCH_HEAD^{commit}").decode().strip()
            git("checkout", "--quiet", "--detach", commit)
            yield folder, commit
    except GitFailed as cause:
        raise PorterError(
            f"cannot get {ref} from {url}: {cause}. Run `porter sync --upstream URL "
            "--ref REF` with a branch, a tag or a full commit id."
        ) from None
