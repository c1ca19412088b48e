"""Making a folder into a workspace."""

from pathlib import Path

import tomlkit

from porter import __version__
from porter.errors import PorterError
from porter.workspace import settings
from porter.workspace.files import PARTIAL, read, write_atomic
from porter.workspace.git_fetch import check_source
from porter.workspace.upstream import is_git, locate

PYTORCH = "https://github.com/pytorch/pytorch.git"
IGNORE = ("/upstream_tests/", "/generated/", "/.porter/", f"*{PARTIAL}")
ATTRIBUTES = (
    "/patches/** -text -whitespace",
    "/patches/**/*.diff linguist-generated",
    "/patches/**/*.manual.diff -linguist-generated",
    "/known_failures.txt merge=union",
)


def create(root: Path, source: str | None, ref: str) -> None:
    path = root / settings.NAME
    if path.exists():
        raise PorterError(
            f"{settings.NAME} is here already. "
            "To change upstream, run `porter sync --upstream URL|DIR`."
        )
    source = PYTORCH if source is None else source
    check_source(source, ref)
    upstream = settings.Upstream(locate(root, source), ref)
    is_git(root, upstream)  # refuses a folder that cannot be synced from
    _add_lines(root / ".gitignore", IGNORE)
    _add_lines(root / ".gitattributes", ATTRIBUTES)
    (root / "patches").mkdir(exist_ok=True)
    document = {
        "format": settings.FORMAT,
        "porter": __version__,
        "torch_npu": settings.Settings().torch_npu,
        "upstream": {"source": upstream.source, **({"ref": ref} if ref else {})},
    }
    write_atomic(path, tomlkit.dumps(document).encode())


def _add_lines(path: Path, lines: tuple[str, ...]) -> None:
    old = read(path) or b""
    missing = [line.encode() + b"\n" for line in lines if line.encode() not in old.splitlines()]
    separator = b"\n" if old and not old.endswith(b"\n") else b""
    write_atomic(path, old + separator + b"".join(missing))
