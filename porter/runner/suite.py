"""The tests that a run is about: a workspace's ported files, or files that run as they are."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple

from porter.syntax.test_ids import first_part


class Suite(NamedTuple):
    root: Path  # holds the known failures and the results
    tests: Path  # the folder from which test ids are counted
    # `own` is torch_npu's own tests, on torch_npu as it is. `upstream` is on the CPU alone.
    kind: Literal["ported", "own", "upstream"]

    @classmethod
    def ported(cls, root: Path) -> "Suite":
        return cls(root, root / "generated", "ported")

    @classmethod
    def own(cls, arguments: Iterable[str]) -> "Suite":
        """Ids start at `test/`, as in torch_npu's repository, if there is such a folder above."""
        common = Path(os.path.commonpath([*map(path_in, arguments)] or [Path.cwd()]))
        folders = [folder for folder in (common, *common.parents) if folder.is_dir()]
        root = next((folder.parent for folder in folders if _is_top_of_tests(folder)), None)
        root = root or (Path.cwd() if Path.cwd() in folders else folders[0])
        return cls(root, root, "own")

    @classmethod
    def of_workspace_in(cls, arguments: Iterable[str]) -> "Suite | None":
        """The workspace whose generated/ folder these arguments reach into."""
        for path in map(path_in, arguments):
            for folder in (path / "generated", path, *path.parents):
                if folder.name == "generated" and os.path.isfile(folder.with_name("porter.toml")):
                    return cls.ported(folder.parent)
        return None


def _is_top_of_tests(folder: Path) -> bool:
    if folder.name != "test":
        return False
    in_repository = folder.parent == Path.cwd() or folder.with_name("torch_npu").is_dir()
    return in_repository or any(folder.glob("test_*.py"))  # not a home folder of that name


def path_in(argument: str) -> Path:
    return Path(os.path.abspath(first_part(argument)))


# Set in a worker of `porter test`, which is told its suite. Plain pytest has to look for one.
of_this_worker: Suite | None = None


def is_worker() -> bool:
    return of_this_worker is not None
