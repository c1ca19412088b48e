"""Finds the checkout of torch_npu that a folder is in, or that a workspace names."""

import os
from pathlib import Path

from porter import releases
from porter.errors import PorterError
from porter.workspace import settings
from porter.workspace.files import read
from porter.workspace.layout import Workspace

PACKAGE = "torch_npu"


def is_checkout(folder: Path) -> bool:
    """site-packages has the package too, but nothing to build it with."""
    return (folder / PACKAGE / "__init__.py").is_file() and (folder / "setup.py").is_file()


def checkout_around(start: Path) -> Path | None:
    return next((folder for folder in (start, *start.parents) if is_checkout(folder)), None)


def checkout_of(workspace: Workspace) -> Path | None:
    """The one that the settings name, or else the one that the workspace is in."""
    if not (named := workspace.settings.checkout.strip()):
        return checkout_around(workspace.root)
    folder = Path(os.path.realpath(workspace.root / os.path.expanduser(named)))
    if not is_checkout(folder):
        raise PorterError(
            f"`checkout` in {settings.NAME} names {folder}, which is not a checkout of torch_npu. "
            f"Name the folder that has setup.py and {PACKAGE}/."
        )
    return folder


def versions(checkout: Path) -> list[str]:
    """The releases of torch_npu that it builds. The main branch builds several."""
    text = (read(checkout / "version.txt") or b"").decode("utf-8-sig", errors="replace")
    return [line.strip() for line in text.splitlines() if releases.numbers(line)]
