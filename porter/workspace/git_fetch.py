"""Fetches upstream's `test/` folder from git: one commit, and no other folder."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from porter.errors import PorterError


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


def _git(folder: str, *arguments: str) -> str:
    # Inside a git hook these point at the user's own repository.
    own = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")
    environment = {name: value for name, value in os.environ.items() if name not in own}
    return subprocess.run(
        ["git", "-c", f"core.hooksPath={os.devnull}", *arguments],
        cwd=folder,
        env=environment,
        check=True,
        capture_output=True,
        text=True,
        errors="replace",
    ).stdout.strip()


@contextmanager
def checkout(url: str, ref: str) -> Iterator[tuple[Path, str]]:
    """A folder with `test/` and `version.txt` at `ref`, and the commit that this is."""
    with tempfile.TemporaryDirectory(prefix="porter-") as folder:
        try:
            _git(folder, "init", "--quiet")
            _git(folder, "remote", "add", "--", "origin", url)
            _git(folder, "sparse-checkout", "set", "--no-cone", "/test/", "/version.txt")
            # The bytes as committed, whatever the user's or upstream's attributes say.
            Path(folder, ".git/info/attributes").write_text("* -text -filter -ident\n")
            _git(
                folder, "fetch", "--depth=1", "--filter=blob:none", "--no-tags", "--", "origin", ref
            )
            commit = _git(folder, "rev-parse", "FETCH_HEAD^{commit}")
            _git(folder, "checkout", "--quiet", "--detach", commit)
        except subprocess.CalledProcessError as error:
            said = [line for line in error.stderr.splitlines() if line.startswith("fatal: ")]
            cause = (said or [error.stderr.strip()])[0].removeprefix("fatal: ")
            raise PorterError(
                f"cannot get {ref} from {url}: {cause}. Run `porter sync --upstream URL "
                "--ref REF` with a branch, a tag or a full commit id."
            ) from None
        yield Path(folder), commit
