"""Runs git, in the workspace's repository or in a temporary one."""

import os
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory


class GitFailed(Exception):
    """The message is the cause that git gave."""


def run_git(root: Path, *arguments: str, given: bytes = b"") -> bytes | None:
    """What git prints in the workspace at `root`, or None if it fails or has no repository."""
    with suppress(GitFailed):
        if any((folder / ".git").exists() for folder in (root, *root.parents)):
            return _run(root, arguments, _environment_for(root), given)
        if "GIT_WORK_TREE" in os.environ:  # the user keeps the repository somewhere else
            return _run(root, arguments, os.environ, given)
    return None


@contextmanager
def temporary_repository() -> Iterator[Path]:
    with TemporaryDirectory(prefix="porter-") as name:
        run_git_in_temporary(folder := Path(name), "init", "--quiet")
        # The bytes as they are, whatever the user's or upstream's attributes say.
        (folder / ".git/info").mkdir(exist_ok=True)
        (folder / ".git/info/attributes").write_text("* -text -filter -ident\n")
        yield folder


def run_git_in_temporary(folder: Path, *arguments: str, given: bytes = b"") -> bytes:
    """What git prints in a temporary repository. Raises GitFailed."""
    without_hooks = "-c", f"core.hooksPath={os.devnull}"
    return _run(folder, (*without_hooks, *arguments), _environment_of_no_repository(), given)


def _environment_for(root: Path) -> Mapping[str, str]:
    """A hook's variables hold only at the top of its repository, which may not even be ours."""
    if os.environ.keys().isdisjoint(["GIT_DIR", "GIT_INDEX_FILE"]):
        return os.environ
    environment = _environment_of_no_repository()
    # During `git commit -a`, the usual index is locked and the hook is given another.
    if index := os.environ.get("GIT_INDEX_FILE"):
        own = os.fsdecode(_run(root, ["rev-parse", "--absolute-git-dir"], environment))
        if Path(index).resolve().parent == Path(own.removesuffix("\n")):
            environment["GIT_INDEX_FILE"] = os.path.abspath(index)
    return environment


def _environment_of_no_repository() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _local_variables()}


@cache
def _local_variables() -> set[str]:
    """Those that belong to one repository, except settings, which git passes on to others too."""
    names = _run(Path("/"), ["rev-parse", "--local-env-vars"], os.environ).decode().split()
    return {*names, "GIT_QUARANTINE_PATH"} - {"GIT_CONFIG_PARAMETERS", "GIT_CONFIG_COUNT"}


def _run(
    folder: Path, arguments: Sequence[str], environment: Mapping[str, str], given: bytes = b""
) -> bytes:
    command = ["git", *arguments]
    done = subprocess.run(command, cwd=folder, env=environment, input=given, capture_output=True)
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()
        fatal = (line for line in said.splitlines() if line.startswith("fatal: "))
        raise GitFailed(next(fatal, said).removeprefix("fatal: "))
    return done.stdout
