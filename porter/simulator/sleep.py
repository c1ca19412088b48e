"""`torch.npu._sleep`, which tests use to leave work pending on a stream."""

import ctypes

import torch
import torch_npu

from porter.hidden_frames import hidden_from_dynamo
from porter.simulator import build


def install() -> None:
    if hasattr(torch_npu._C, "_npu_sleep"):  # not in every release
        torch_npu._C._npu_sleep = _sleep


@hidden_from_dynamo
def _sleep(cycles: int) -> None:
    """Keeps the stream busy for queries, waits and timing. Later kernels still run at once."""
    if not isinstance(cycles, int) or cycles <= 0:
        raise RuntimeError(f"torch.npu._sleep(): expected positive cycles, got {cycles}")
    stream = ctypes.c_void_p(torch.npu.current_stream().npu_stream)
    if code := ctypes.CDLL(build.RUNTIME).porter_sleep(stream, ctypes.c_int64(cycles)):
        raise RuntimeError(f"torch.npu._sleep() failed, error code is {code}")
