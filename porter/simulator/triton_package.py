"""Finds out whether the `triton` that is installed is the one that torch_npu needs.

Ascend's package and NVIDIA's are both imported as `triton`, and each overwrites the other's files.
"""

import functools
import os
import pkgutil
import sys
from importlib import metadata
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from porter import releases

NAME = "triton-ascend"
_CHANGED_BY_ASCEND = "triton/compiler/compiler.py"


@functools.cache
def problem(*, any_release: bool = False) -> str | None:
    """Why torch_npu's own backend cannot run, and the command that fixes it.

    On hardware, the right release also depends on CANN, so there `any_release` will do, and porter
    names none.
    """
    torch = metadata.version("torch")
    wanted = releases.triton(torch)
    spec = PathFinder.find_spec("triton")
    found = _ascends_version(Path(spec.origin).parents[1]) if spec and spec.origin else None
    if found and (any_release or found == wanted):
        has_imports = PathFinder.find_spec("pybind11")
        return None if has_imports else f"{NAME} needs pybind11. Run `pip install pybind11`."
    if any_release:
        return f"{NAME} is not installed. Install the release that your torch_npu and CANN ask for."
    if wanted is None:
        pairs = ", ".join(
            f"{release} with torch {pair}" for pair, release in releases.TRITON.items()
        )
        return f"porter knows no {NAME} for this torch and Python. It knows {pairs}."
    install = " ".join(["pip install --no-deps", *releases.triton_requirements(torch)])
    if spec is None or spec.origin is None:
        return f"{NAME} is not installed. Run `{install}`."
    what = f"{NAME} {found}" if found else "A triton that is not Ascend's"
    return (
        f"{what} is installed, and the simulator needs {NAME} {wanted} for this torch. "
        f"Run `pip uninstall -y triton {NAME} && {install}`."
    )


def _ascends_version(folder: Path) -> str | None:
    """None also if another package has overwritten its files."""
    for package in metadata.distributions(name=NAME, path=[str(folder)]):
        recorded = (package.read_text("RECORD") or "").splitlines()
        row = next((row for row in recorded if row.startswith(f"{_CHANGED_BY_ASCEND},")), "")
        file = folder / _CHANGED_BY_ASCEND
        if file.exists() and row.endswith(f",{file.stat().st_size}"):
            return package.version
    return None


def hide() -> None:
    """Make `triton` impossible to import, since torch_npu would take any for the right one."""
    for folder in sys.path:
        if os.path.isdir(os.path.join(folder, "triton")):
            finder: Any = pkgutil.get_importer(folder)
            finder.find_spec = functools.partial(_find_all_but_triton, finder.find_spec)


def _find_all_but_triton(find_spec: Any, name: str, target: object = None) -> Any:
    return None if name == "triton" else find_spec(name, target)
