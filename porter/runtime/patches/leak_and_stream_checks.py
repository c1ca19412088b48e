"""The harness's wrappers that check a test for leaks and move it off the default stream call
torch._C._cuda_* functions that a CPU build lacks, and never wrap a device-generic NPU test.

They also visit every device, which on a shared machine opens those of other people. The fixed ones
keep to the current device and to those that the process has used.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

import torch

from porter.runtime.activity import used_devices

AFTER = "torch.testing._internal.common_utils"


def probe() -> str | None:
    stream_wrapper = sys.modules[AFTER].CudaNonDefaultStream()
    try:
        with (
            mock.patch.object(torch, "cuda", mock.MagicMock(device_count=lambda: 0)),
            stream_wrapper,
        ):
            return None
    except AttributeError as error:
        return f"CudaNonDefaultStream raises AttributeError: {error}"


def fix() -> None:
    harness: Any = sys.modules[AFTER]
    harness.CudaNonDefaultStream.__enter__ = _leave_default_stream
    harness.CudaNonDefaultStream.__exit__ = _restore_streams
    check = harness.CudaMemoryLeakCheck
    check.__init__ = _on_used_devices()(check.__init__)
    check.__enter__ = _on_used_devices()(check.__enter__)
    check.__exit__ = _on_used_devices()(check.__exit__)

    by_name = harness.TestCase.wrap_with_cuda_policy

    def wrap_with_cuda_policy(self: Any, method_name: str, policy: Any) -> None:
        on_npu = getattr(self, "device_type", None) == "npu"
        (harness.TestCase.wrap_with_policy if on_npu else by_name)(self, method_name, policy)

    harness.TestCase.wrap_with_cuda_policy = wrap_with_cuda_policy


def _leave_default_stream(wrapper: Any) -> None:
    devices = {torch.cuda.current_device(), *used_devices()}
    wrapper.streams_before = {device: torch.cuda.current_stream(device) for device in devices}
    torch.cuda.current_stream().synchronize()
    torch.cuda.set_stream(torch.cuda.Stream())


def _restore_streams(wrapper: Any, *_: object) -> None:
    for device in {*wrapper.streams_before, *used_devices()}:
        with torch.cuda.device(device):
            torch.cuda.set_stream(wrapper.streams_before.get(device) or torch.cuda.default_stream())


@contextmanager
def _on_used_devices() -> Iterator[None]:
    from torch.testing._internal import common_cuda

    ask = torch.cuda.mem_get_info

    def mem_get_info(device: int) -> tuple[int, int]:
        return ask(device) if device in used_devices() else (0, 0)

    with (
        mock.patch.object(torch.cuda, "mem_get_info", mem_get_info),
        # It draws a number on every device. An NPU's generator keeps no memory there.
        mock.patch.object(common_cuda, "initialize_cuda_context_rng"),
        # Only for now: elsewhere torch takes this name as a sign of a CUDA build.
        mock.patch.object(torch._C, "_cuda_clearCublasWorkspaces", create=True),
    ):
        yield
