"""The harness's wrappers that check a test for leaks and move it off the default stream call
torch._C._cuda_* functions that a CPU build lacks, and never wrap a device-generic NPU test.
"""

import sys
from typing import Any
from unittest import mock

import torch
import torch_npu

from porter.runtime.imports import after_import

AFTER = "torch.testing._internal.common_utils"
DEVICE_TYPES = "torch.testing._internal.common_device_type"


def probe() -> str | None:
    stream_wrapper = sys.modules[AFTER].CudaNonDefaultStream()
    try:
        with (
            mock.patch.object(torch, "cuda", **{"device_count.return_value": 0}),
            mock.patch.object(torch_npu._C, "_npu_setDevice"),
            stream_wrapper,
        ):
            return None
    except AttributeError as error:
        return f"CudaNonDefaultStream raises AttributeError: {error}"


def mend() -> None:
    harness: Any = sys.modules[AFTER]
    # Lent only while a wrapper runs: elsewhere torch takes these names as signs of a CUDA build.
    lend = mock.patch.multiple(
        torch._C,
        create=True,
        _cuda_setStream=torch_npu._C._npu_setStream,
        _cuda_setDevice=lambda index: torch_npu._C._npu_setDevice(index),
        _cuda_clearCublasWorkspaces=lambda: None,  # an NPU has none
    )
    for wrapper in (harness.CudaNonDefaultStream, harness.CudaMemoryLeakCheck):
        wrapper.__enter__, wrapper.__exit__ = lend(wrapper.__enter__), lend(wrapper.__exit__)

    by_name = harness.TestCase.wrap_with_cuda_policy

    def wrap_with_cuda_policy(self: Any, method_name: str, policy: Any) -> None:
        on_npu = getattr(self, "device_type", None) == "npu"
        (harness.TestCase.wrap_with_policy if on_npu else by_name)(self, method_name, policy)

    harness.TestCase.wrap_with_cuda_policy = wrap_with_cuda_policy
    after_import(DEVICE_TYPES, _wrap_npu_classes)


def _wrap_npu_classes() -> None:
    npu = sys.modules[DEVICE_TYPES].PrivateUse1TestBase
    npu._do_cuda_memory_leak_check = npu._do_cuda_non_default_stream = True
