"""Searches the tests of a checkout of torch_npu, which need no port."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from porter.search.file_search import FileUses
from porter.search.query import parse_for_npu
from porter.search.tree_search import TreeSearch
from porter.workspace import settings
from porter.workspace.cache import Cache
from porter.workspace.files import read, walk
from porter.workspace.layout import Workspace, ignored_private_folder

_REDIRECTS_CUDA = b"transfer_to_npu"


def own_sources(checkout: Path) -> dict[str, bytes]:
    """By path, as in `test/npu/test_stream.py`."""
    return {path: read(checkout / path) or b"" for path in sorted(_python_files(checkout))}


def search_own(checkout: Path, sources: dict[str, bytes], typed: str) -> dict[str, FileUses]:
    """CUDA's spelling tests the NPU only in a file that redirects it."""
    plain, redirected = parse_for_npu(typed), parse_for_npu(typed, with_cuda=True)
    redirecting = {path for path, source in sources.items() if _REDIRECTS_CUDA in source}
    with suppress(OSError):  # a read-only checkout can do without a cache
        ignored_private_folder(checkout)
    search = TreeSearch(sources, Cache(Workspace(checkout), "find-own.index"))
    return search.run(plain, dict.fromkeys(sorted(redirecting), redirected))


def _python_files(checkout: Path) -> Iterator[str]:
    """Without the files of a workspace that is kept among the tests, and hidden folders."""
    paths = [path for path, _ in walk(checkout / "test", "test/") if "/." not in path]
    roots = (Path(path).parent for path in paths if os.path.basename(path) == settings.NAME)
    workspaces = list(map(Workspace, roots))
    managed = tuple(f"{folder}/" for w in workspaces for folder in (w.upstream, w.generated))
    return (path for path in paths if path.endswith(".py") and not path.startswith(managed))
