"""Chooses among the disabled-tests files of several torch releases, by Ascend's rule.

`NAME-2.10.json` is for torch 2.10. `NAME.json` is for each release that has no file of its own.
"""

import re
from collections.abc import Collection
from pathlib import Path

from porter import releases
from porter.workspace import settings

_VERSIONED = re.compile(r"(.+)-(2\.\d+)(\.json)", re.IGNORECASE)


def unused_lists(names: Collection[str], root: Path) -> set[str]:
    """Those of the lists that are not for the release of the tests in `root`."""
    versioned = list(filter(None, map(_VERSIONED.fullmatch, names)))
    series = torch_series(root) if versioned else ""
    return {name[1] + name[3] if name[2] == series else name[0] for name in versioned} & {*names}


def torch_series(root: Path) -> str:
    """That of the workspace. Outside one, that of the installed torch."""
    if (root / settings.NAME).is_file():
        return releases.series(settings.load(root / settings.NAME).torch_npu)
    from importlib import metadata

    try:
        return releases.series(metadata.version("torch"))
    except metadata.PackageNotFoundError:
        return releases.series(releases.DEFAULT)
