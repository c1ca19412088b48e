"""The harness's wrappers that check a test for leaks and move it off the default stream call
torch._C._cuda_* functions that a CPU build lacks, and never wrap a device-generic NPU test.
"""

import sys
from typing import Any
from unittest import mock

import torch
import torch_npu

AFTER = "torch.testing._internal.common_utils"


def probe() -> str | None:
    stream_wrapper = sys.modules[AFTER].CudaNonDefaultStream()
    try:
        with (
            mock.patch.object(torch, "cuda", mock.Mock(device_count=lambda: 0)),
            mock.patch.object(torch_npu._C, "_npu_setDevice"),
            stream_wrapper,
        ):
            return None
    except AttributeError as error:
        return f"CudaNonDefaultStream raises AttributeError: {error}"


def fix() -> None:
    harness: Any = sys.modules[AFTER]
    # Set only while a wrapper runs: elsewhere torch takes these names as signs of a CUDA build.
    with_names = mock.patch.multiple(
        torch._C,
        create=True,
        _cuda_setStream=torch_npu._C._npu_setStream,
        _cuda_setDevice=lambda index: torch_npu._C._npu_setDevice(index),
        _cuda_clearCublasWorkspaces=lambda: None,  # an NPU has none
    )
    for wrapper in (harness.CudaNonDefaultStream, harness.CudaMemoryLeakCheck):
        wrapper.__enter__ = with_names(wrapper.__enter__)
        wrapper.__exit__ = with_names(wrapper.__exit__)

    by_name = harness.TestCase.wrap_with_cuda_policy

    def wrap_with_cuda_policy(self: Any, method_name: str, policy: Any) -> None:
        on_npu = getattr(self, "device_type", None) == "npu"
        (harness.TestCase.wrap_with_policy if on_npu else by_name)(self, method_name, policy)

    harness.TestCase.wrap_with_cuda_policy = wrap_with_cuda_policy
