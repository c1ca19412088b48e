"""Starts the simulator in this process."""

import ctypes
import os
import sys
from functools import cache
from importlib import import_module
from pathlib import Path

from porter.errors import PorterError
from porter.simulator import build, cuda_build, inductor, limits, machine


def start() -> None:
    """Import torch and torch_npu over the stand-in runtime. A second call does nothing."""
    load_runtime()
    inductor.install()
    # In a child process this import calls start() again, which then does the last step.
    import_module("torch")
    import_module("torch_npu")
    _check_chip()
    _replace_kernels()


@cache
def load_runtime() -> Path:
    """Load the stand-in for CANN, after which torch_npu can be imported."""
    if "torch_npu" in sys.modules:
        raise PorterError(
            "torch_npu was imported before the simulator started. "
            "Put `from porter.runtime import npu_support` above the first import of torch."
        )
    wanted = machine.from_environment()
    home = build.ensure_built()
    # The loader knows a library by its name once it is open, so torch_npu gets these.
    runtime, *_ = (_open(home, name) for name in build.LIBRARIES)
    runtime.porter_configure(wanted.devices, wanted.chip.encode(), ctypes.c_size_t(wanted.memory))
    limits.record_missing_software()
    # Hiding the GPUs is not enough: a driver that has found none crashes when a fork asks again.
    _open(home, build.NVIDIA_DRIVER)

    os.environ["ASCEND_HOME_PATH"] = str(home)
    os.environ["ASCEND_OPP_PATH"] = str(home / "opp")
    # The queue's thread would run torch_npu's copies out of order with the CPU kernels.
    os.environ["TASK_QUEUE_ENABLE"] = "0"
    if build.torch_has_cuda():
        ctypes.CDLL(str(build.torch_library("libc10.so")), ctypes.RTLD_GLOBAL)
        cuda_build.hide(_open(home, build.CUDA_BUILD))
    return home


def _check_chip() -> None:
    try:
        sys.modules["torch_npu"]._C._npu_get_soc_version()
    except RuntimeError:
        raise PorterError(
            f"torch_npu knows no chip called {machine.from_environment().chip!r}. "
            "Set PORTER_SIM_CHIP to a name such as Ascend910B1 or Ascend910_9391."
        ) from None


@cache
def _replace_kernels() -> None:
    from porter.simulator import hccl, routes, sleep

    routes.install(_open(load_runtime(), build.KERNEL), machine.from_environment())
    sleep.install()
    hccl.install()


def _open(home: Path, library: str) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(str(home / "lib" / library))
    except OSError as error:
        raise PorterError(
            f"The simulator does not load: {error}. Run `rm -r {home}` to have it built again."
        ) from None
