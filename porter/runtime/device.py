"""Chooses between an NPU and the simulator, without importing torch.

A wrong installation has to be caught from outside: importing torch_npu beside a CUDA build of torch
aborts the process.
"""

import os
import re
import runpy
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from porter.errors import PorterError

CPU_INDEX = "https://download.pytorch.org/whl/cpu"
# Where CANN's installer puts it, for root and for other users.
CANN_ROOTS = ("/usr/local/Ascend", "~/Ascend")
CANN_RUNTIME = "libascendcl.so"


def choose() -> Literal["npu", "sim"]:
    """The device that PORTER_DEVICE asks for. Where CANN is installed, `auto` means hardware."""
    wanted = os.environ.get("PORTER_DEVICE", "").strip().lower() or "auto"
    if wanted not in ("auto", "npu", "sim"):
        raise PorterError(f"PORTER_DEVICE is {wanted!r}. Set it to auto, npu or sim.")
    check_installation()
    if wanted == "sim":
        return "sim"
    if find_cann():
        return "npu"
    if script := _find_set_env():
        raise PorterError(
            f"CANN is installed, but is not set up in this shell. Run `source {script}`, "
            "or `export PORTER_DEVICE=sim` to use the simulator."
        )
    if wanted == "npu":
        raise PorterError(
            "An NPU was asked for, but CANN was not found. Run `source set_env.sh` in CANN's "
            "folder, or `export PORTER_DEVICE=sim` to use the simulator."
        )
    return "sim"


def find_cann() -> Path | None:
    """The folder of CANN's runtime library, if the environment points to one."""
    folders = os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)
    if home := os.environ.get("ASCEND_HOME_PATH"):
        folders += [f"{home}/lib64", f"{home}/runtime/lib64"]
    found = (Path(folder) for folder in folders if folder)
    return next((folder for folder in found if os.path.exists(folder / CANN_RUNTIME)), None)


def _find_set_env() -> Path | None:
    roots = [Path(os.path.expanduser(root)) for root in CANN_ROOTS]
    folders = [root / name for root in roots for name in ("cann", "ascend-toolkit")]
    if home := os.environ.get("ASCEND_HOME_PATH"):
        folders[:0] = [Path(home), Path(home).parent]
    scripts = (folder / "set_env.sh" for folder in folders)
    return next(filter(os.path.exists, scripts), None)


def installed_version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def check_installation() -> None:
    torch, torch_npu = installed_version("torch"), installed_version("torch_npu")
    if torch is None:
        wanted = _release(torch_npu or "2.13.0")
        raise PorterError(
            f"torch is not installed. Run `{_install_torch(wanted)}`, "
            f"then `pip install torch_npu=={torch_npu or wanted}`."
        )
    if accelerator := _accelerator_of_torch():
        raise PorterError(
            f"torch {torch} is a {accelerator} build, and torch_npu works only beside a CPU build. "
            f"Run `pip uninstall -y torch && {_install_torch(_release(torch_npu or torch))}`."
        )
    if torch_npu is None:
        raise PorterError(
            f"torch_npu is not installed. Run `pip install 'torch_npu=={_release(torch)}.*'`."
        )
    if _release(torch) != _release(torch_npu):
        raise PorterError(
            f"torch_npu {torch_npu} is made for torch {_release(torch_npu)}, not {torch}. "
            f"Run `pip install 'torch_npu=={_release(torch)}.*'`, "
            f"or `{_install_torch(_release(torch_npu))}`."
        )


def _install_torch(release: str) -> str:
    return f"pip install torch=={release} --index-url {CPU_INDEX}"


def _release(version: str) -> str:
    """2.7.1 for 2.7.1.post2, 2.7.1rc1 and 2.7.1+cpu."""
    return ".".join(re.findall(r"\d+", version)[:3])


def _accelerator_of_torch() -> str | None:
    # PyPI's CUDA wheel has no +cu in its version, so the metadata does not tell.
    spec = find_spec("torch")
    if spec is None or spec.origin is None:
        raise PorterError("torch is listed as installed, but its files are missing. Reinstall it.")
    build = runpy.run_path(str(Path(spec.origin).with_name("version.py")))
    names = {"cuda": "CUDA", "hip": "ROCm", "xpu": "XPU"}
    return next((name for key, name in names.items() if build.get(key)), None)
