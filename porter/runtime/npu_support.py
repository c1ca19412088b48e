"""Every name that ported tests use. Importing it puts porter's runtime layer in force.

The guards here ask the NPU directly, so they hold with every runtime patch switched off.
"""

# ruff: noqa: E402
from porter.runtime import chip, layer

layer.activate()

import contextlib
import functools
import importlib.util
import inspect
import os
import sys
import unittest
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch

__all__ = [
    "BASELINE_VERSION",
    "HAS_NPU",
    "HAS_NPU_TRITON",
    "HCCL",
    "NPU_DEVICE",
    "NPU_TYPE",
    "TEST_MULTINPU",
    "TEST_NPU",
    "TEST_NPU_BF16",
    "TEST_NPU_FUSED_ATTENTION",
    "TEST_NPU_GRAPH",
    "at_least_x_npu",
    "baseline_nccl_version",
    "baseline_version",
    "clear_blas_workspaces",
    "dtypesIfNPU",
    "get_device_capability",
    "hccl_skip_if_lt_x_npu",
    "is_tf32_supported",
    "missing",
    "on_npu",
    "onlyNPU",
    "require_n_npus_for_hccl_backend",
    "requires_hccl",
    "requires_npu",
    "requires_npu_memory",
    "requires_npu_triton",
    "skipNPUIf",
    "skip_file",
    "skip_if_lt_x_npu",
    "skip_if_no_npu",
    "skip_npu",
    "with_hccl_blocking_wait",
]

Decorator = Callable[[Any], Any]

NPU_TYPE = "npu"
HCCL = "hccl"
NPU_DEVICE = torch.device("npu:0")

# Plain bools: the harness's own skip decorators ignore a condition of any other type.
TEST_NPU = HAS_NPU = TEST_NPU_FUSED_ATTENTION = bool(torch.npu.is_available())
HAS_NPU_TRITON = TEST_NPU and importlib.util.find_spec("triton") is not None
TEST_MULTINPU = TEST_NPU and torch.npu.device_count() > 1
TEST_NPU_GRAPH = TEST_NPU and hasattr(torch.npu, "NPUGraph")
TEST_NPU_BF16 = TEST_NPU and chip.of_this_machine().has_bfloat16

# An NPU answers as upstream's oldest well-tested GPU does, so that a check for a floor passes and
# one for a recent NVIDIA feature does not.
BASELINE_VERSION = "12.0"


def baseline_version() -> tuple[int, ...]:
    return tuple(map(int, BASELINE_VERSION.split(".")))


def baseline_nccl_version() -> tuple[int, int, int]:
    """The release that brought bfloat16 and averaging, which HCCL has too."""
    return 2, 10, 3


def get_device_capability(device: object = None) -> tuple[int, int]:
    return torch.npu.get_device_capability(device) or (8, 0)


def is_tf32_supported() -> bool:
    return False


def clear_blas_workspaces() -> None:
    """Tests drop cuBLAS's workspaces before they count memory. An NPU has none."""


def at_least_x_npu(count: int) -> bool:
    return torch.npu.device_count() >= count


def onlyNPU(test: Any) -> Any:
    from torch.testing._internal.common_device_type import onlyPRIVATEUSE1

    return onlyPRIVATEUSE1(test)


def dtypesIfNPU(*dtypes: Any) -> Decorator:
    from torch.testing._internal.common_device_type import dtypesIfPRIVATEUSE1

    return dtypesIfPRIVATEUSE1(*dtypes)


def skipNPUIf(condition: object, reason: str) -> Decorator:
    return lambda test: _skip_unless_on_cpu(test, reason) if condition else test


def requires_npu(test: Any = None) -> Any:
    """Upstream uses guards like this one both with and without a call."""
    decorate = unittest.skipUnless(TEST_NPU, "requires an NPU")
    return decorate if test is None else decorate(test)


def requires_npu_triton(test: Any = None) -> Any:
    decorate = unittest.skipUnless(HAS_NPU_TRITON, "requires an NPU and Triton")
    return decorate if test is None else decorate(test)


def requires_npu_memory(min_mem_required: int) -> Decorator:
    """It asks when the test runs, because asking initialises the device."""

    @contextlib.contextmanager
    def enough_memory() -> Iterator[None]:
        if not TEST_NPU or torch.npu.get_device_properties().total_memory < min_mem_required:
            raise unittest.SkipTest(f"requires an NPU with {min_mem_required / 1e9:g} GB")
        yield

    def decorate(test: Any) -> Any:
        if hasattr(test, "setUp"):
            test.setUp = enough_memory()(test.setUp)
            return test
        return enough_memory()(test)

    return decorate


def requires_hccl(*_: object, **__: object) -> Decorator:
    """Takes the NCCL version or the list of backends that upstream passes, and ignores it."""
    return unittest.skipUnless(torch.distributed.is_hccl_available(), "requires HCCL")


def skip_if_lt_x_npu(x: int, *, allow_cpu: bool = False) -> Decorator:
    enough = at_least_x_npu(x) or (allow_cpu and not TEST_NPU)
    return unittest.skipUnless(enough, f"requires at least {x} NPUs")


def hccl_skip_if_lt_x_npu(backend: str, x: int) -> Decorator:
    return skip_if_lt_x_npu(x if backend == HCCL else 0)


def require_n_npus_for_hccl_backend(n: int, backend: str) -> Decorator:
    return hccl_skip_if_lt_x_npu(backend, n)


def skip_if_no_npu(test: Any) -> Any:
    """Needs an NPU for each rank, and only the rank's own process knows how many there are."""

    @contextlib.contextmanager
    def enough_npus() -> Iterator[None]:
        ranks = int(os.environ.get("WORLD_SIZE", "1"))
        if not at_least_x_npu(ranks):
            raise unittest.SkipTest(f"requires at least {ranks} NPUs")
        yield

    return enough_npus()(test)


def with_hccl_blocking_wait(test: Any) -> Any:
    variables = {"TORCH_HCCL_BLOCKING_WAIT": "1", "TORCH_HCCL_ASYNC_ERROR_HANDLING": "0"}
    return mock.patch.dict(os.environ, variables)(test)


def _skip_unless_on_cpu(test: Any, reason: str) -> Any:
    """Skip every variant of a device-generic test but the CPU's."""

    @functools.wraps(test)
    def wrapper(case: object, *args: Any, **kwargs: Any) -> Any:
        device = kwargs.get("device") or getattr(case, "device_type", None)
        device = device or inspect.getattr_static(case, "device", None)
        if isinstance(device, str) and device.partition(":")[0] in ("cpu", "meta"):
            return test(case, *args, **kwargs)
        raise unittest.SkipTest(reason)

    return wrapper


def skip_npu(reason: str) -> Decorator:
    """Skip a test or a class. The CPU variant of a device-generic one still runs."""

    def decorate(test: Any) -> Any:
        if hasattr(test, "setUpClass"):
            test.setUpClass = classmethod(_skip_unless_on_cpu(test.setUpClass.__func__, reason))
            # torch 2.7 leaves setUpClass behind when it makes the class for each device.
            test.setUp = _skip_unless_on_cpu(test.setUp, reason)
            return test
        try:
            parameters = list(inspect.signature(test).parameters)
        except (TypeError, ValueError):  # a decorator below has returned no function
            parameters = []
        if parameters[:1] == ["self"] and {"device", "devices"} & {*parameters}:
            return _skip_unless_on_cpu(test, reason)
        return unittest.skip(reason)(test)  # before setUp, which may start processes

    return decorate


def skip_file(reason: str) -> None:
    """Skip the file that is being imported. If it is run as a script, end that."""
    if sys._getframe(1).f_globals["__name__"] == "__main__":
        print(f"Skipped: {reason}", file=sys.stderr)
        sys.exit(0)
    raise unittest.SkipTest(reason)


def on_npu(test: Any) -> Any:
    """Run a test that was written for the CPU with the NPU as torch's default device."""

    @contextlib.contextmanager
    def default_device() -> Iterator[None]:
        with torch.device(NPU_TYPE):
            yield

    return default_device()(test)


class missing:
    """Stands for something that torch_npu lacks, where a file uses it while being imported.

    It is false and empty, and so is whatever comes of it. A test that calls it is skipped.
    """

    def __init__(self, name: str) -> None:
        self._name = name

    def __repr__(self) -> str:
        return f"<torch_npu lacks {self._name}>"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        reason = f"torch_npu lacks {self._name}"
        if any(frame.function.startswith("test") for frame in inspect.stack(0)):
            raise unittest.SkipTest(reason)
        if len(args) == 1 and inspect.isroutine(args[0]) and not kwargs:
            return skip_npu(reason)(args[0])  # used as a decorator
        return self

    def __getattr__(self, name: str) -> "missing":
        if name.startswith("__"):
            raise AttributeError(name)
        return self

    def __getitem__(self, key: object) -> "missing":
        return self

    def __iter__(self) -> Iterator[Any]:
        return iter(())

    def __bool__(self) -> bool:
        return False

    def __lt__(self, other: object) -> bool:
        return True

    def __gt__(self, other: object) -> bool:
        return False

    __le__, __ge__ = __lt__, __gt__

    def __enter__(self) -> "missing":
        return self

    def __exit__(self, *exception: object) -> None:
        return None
