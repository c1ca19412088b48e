"""Chooses between an NPU and the simulator, without importing torch.

A wrong installation has to be caught from outside: importing torch_npu beside a CUDA build of torch
can abort the process.
"""

import glob
import os
import re
import runpy
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from porter import releases
from porter.errors import PorterError

CPU_INDEX = "https://download.pytorch.org/whl/cpu"
# Where Ascend's installers put the driver and CANN, for root and for other users.
CANN_ROOTS: tuple[str, ...] = ("/usr/local/Ascend", "~/Ascend")
# The device files, and the driver's record of its installation.
DRIVER_FILES: tuple[str, ...] = ("/dev/davinci*", "/etc/ascend_install.info")
CANN_RUNTIME = "libascendcl.so"
_SIMULATE = "or `export PORTER_DEVICE=sim` to use the simulator."


def choose() -> Literal["npu", "sim"]:
    """The device that PORTER_DEVICE asks for. `auto` simulates only where nothing is Ascend's."""
    wanted = os.environ.get("PORTER_DEVICE", "").strip().lower() or "auto"
    if wanted not in ("auto", "npu", "sim"):
        raise PorterError(f"PORTER_DEVICE is {wanted!r}. Set it to auto, npu or sim.")
    check_installation()
    if wanted == "sim":
        return "sim"
    if find_cann():
        _require_cpu_build()
        return "npu"
    if script := _find_set_env():
        raise PorterError(
            "CANN is installed, but is not set up in this shell. "
            f"Run `source {script}`, {_SIMULATE}"
        )
    if sign := _sign_of_an_npu():
        raise PorterError(
            f"This machine seems to have an NPU, because {sign} exists, but CANN was not found. "
            f"Install CANN and run `source set_env.sh` in its folder, {_SIMULATE}"
        )
    if wanted == "npu":
        raise PorterError(
            "An NPU was asked for, but CANN was not found. "
            f"Run `source set_env.sh` in CANN's folder, {_SIMULATE}"
        )
    return "sim"


def find_cann() -> Path | None:
    """The folder of CANN's runtime library, if the environment points to one."""
    folders = os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)
    if home := os.environ.get("ASCEND_HOME_PATH"):
        folders += [f"{home}/lib64", f"{home}/runtime/lib64"]
    found = (Path(folder) for folder in folders if folder)
    return next((folder for folder in found if os.path.exists(folder / CANN_RUNTIME)), None)


def _find_set_env() -> str | None:
    """CANN's folder may be called cann, ascend-toolkit or nnae, with or without a version."""
    patterns = [
        f"{root}/{folder}/set_env.sh"
        for folder in ("cann", "ascend-toolkit", "nnae", "cann*", "ascend-toolkit/*", "nnae/*")
        for root in _roots()
    ]
    if home := os.environ.get("ASCEND_HOME_PATH"):
        near = (Path(home), Path(home).parent)
        patterns[:0] = [glob.escape(f"{folder}/set_env.sh") for folder in near]
    return _first_match(patterns)


def _sign_of_an_npu() -> str | None:
    """Anything in Ascend's folders counts: a wrong refusal is cheaper than a wrong simulation."""
    return _first_match([*DRIVER_FILES, *(f"{root}/*" for root in _roots())])


def _roots() -> list[str]:
    return [glob.escape(os.path.expanduser(root)) for root in CANN_ROOTS]


def _first_match(patterns: list[str]) -> str | None:
    """Of the paths that match one pattern, the one with the highest version in its name."""

    def version(path: str) -> list[int]:
        return [int(digits) for digits in re.findall(r"\d+", path)]

    return next((max(paths, key=version) for paths in map(glob.glob, patterns) if paths), None)


def installed_version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def describe_pair() -> str:
    """Such as `torch 2.7.1, torch_npu 2.7.1.post11`."""
    packages = ("torch", "torch_npu")
    return ", ".join(f"{name} {installed_version(name) or 'not installed'}" for name in packages)


def check_installation() -> None:
    torch, torch_npu = installed_version("torch"), installed_version("torch_npu")
    if torch is None:
        wanted = releases.base(torch_npu or releases.DEFAULT)
        then = "" if torch_npu else f", then `{_install_torch_npu(wanted)}`"
        raise PorterError(f"torch is not installed. Run `{install_torch(wanted)}`{then}.")
    if torch_npu is None:
        raise PorterError(f"torch_npu is not installed. Run {_way_to_a_pair(torch)}.")
    if releases.base(torch) != releases.base(torch_npu):
        made_for = releases.base(torch_npu)
        other = f", or {_way_to_a_pair(torch)}" if releases.base(torch) in releases.PAIRS else ""
        raise PorterError(
            f"torch_npu {torch_npu} is made for torch {made_for}, not {torch}. "
            f"Run `{install_torch(made_for)}`{other}."
        )
    if accelerator_of_torch() not in (None, "CUDA"):
        _require_cpu_build()


def _require_cpu_build() -> None:
    if accelerator := accelerator_of_torch():
        torch = installed_version("torch") or ""
        where = "on an NPU, " if accelerator == "CUDA" else ""
        raise PorterError(
            f"torch {torch} is a {accelerator} build, and {where}torch_npu works only beside a "
            f"CPU build. Run `pip uninstall -y torch && {install_torch(releases.base(torch))}`."
        )


def _way_to_a_pair(torch: str) -> str:
    if releases.base(torch) in releases.PAIRS:
        return f"`{_install_torch_npu(releases.base(torch))}`"
    nearest = releases.nearest(torch)
    return (
        f"`{install_torch(nearest)}`, then `{_install_torch_npu(nearest)}`, because porter "
        f"knows no torch_npu for torch {torch}. It runs on torch {', '.join(releases.PAIRS)}"
    )


def install_torch(release: str) -> str:
    return f"pip install torch=={release} --index-url {CPU_INDEX}"


def _install_torch_npu(torch: str) -> str:
    # Some releases ask for torch's `+cpu` build, which PyPI does not have.
    return f"pip install --no-deps torch_npu=={releases.PAIRS[torch]}"


def accelerator_of_torch() -> str | None:
    # PyPI's CUDA wheel has no +cu in its version, so the metadata does not tell.
    spec = find_spec("torch")
    if spec is None or spec.origin is None:
        raise PorterError("torch is listed as installed, but its files are missing. Reinstall it.")
    build = runpy.run_path(str(Path(spec.origin).with_name("version.py")))
    names = {"cuda": "CUDA", "hip": "ROCm", "xpu": "XPU"}
    return next((name for key, name in names.items() if build.get(key)), None)
