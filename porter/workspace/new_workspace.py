"""Makes a folder into a workspace."""

import os
from pathlib import Path

import tomlkit

from porter import __version__
from porter.errors import PorterError
from porter.workspace import git_attributes, settings
from porter.workspace.files import PARTIAL, read, write_atomic
from porter.workspace.git_fetch import check_source
from porter.workspace.upstream import is_git, locate
from porter.workspace.upstream_version import read_version, torch_npu_for

PYTORCH = "https://github.com/pytorch/pytorch.git"
IGNORE = (
    "/upstream_tests/",
    "/generated/",
    "/.porter/",
    f"*{PARTIAL}",
    "torch_compile_debug/",  # torch_npu 2.7.1 has inductor write it for every compilation
)


def create(root: Path, source: str | None, ref: str) -> None:
    path = root / settings.NAME
    if path.exists():
        raise PorterError(
            f"{settings.NAME} already exists. "
            "To change upstream, run `porter sync --upstream URL|DIR`."
        )
    source = PYTORCH if source is None else source
    check_source(source, ref)
    upstream = settings.Upstream(locate(root, source), ref)
    from_git = is_git(root, upstream)  # refuses a folder that cannot be synced from
    version = read_version(None if from_git else root / os.path.expanduser(upstream.source), ref)
    _add_lines(root / ".gitignore", IGNORE)
    _add_lines(root / git_attributes.NAME, git_attributes.LINES)
    (root / "patches").mkdir(exist_ok=True)
    document = {
        "format": settings.FORMAT,
        "porter": __version__,
        # The version of any other ref is known only once sync has fetched it.
        **({"torch_npu": torch_npu_for(version)} if version or not from_git else {}),
        "upstream": {"source": upstream.source, **({"ref": ref} if ref else {})},
    }
    write_atomic(path, tomlkit.dumps(document).encode())


def _add_lines(path: Path, lines: tuple[str, ...]) -> None:
    old = read(path) or b""
    missing = [line.encode() + b"\n" for line in lines if line.encode() not in old.splitlines()]
    separator = b"\n" if old and not old.endswith(b"\n") else b""
    write_atomic(path, old + separator + b"".join(missing))
