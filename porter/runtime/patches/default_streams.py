"""torch_npu makes the default stream of the current device only, so current_stream(1) and
default_stream(1) raise "Uninitialized default NPU stream" until something has run on npu:1.
torch.accelerator.current_stream() of a device that does not exist aborts the process.
"""

import inspect
from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import torch
import torch_npu

from porter.hidden_frames import hidden_from_dynamo
from porter.runtime.activity import used_devices
from porter.runtime.patch_use import note_use

AFTER = "torch_npu"
SCRIPT = """
import torch
import torch_npu

torch.ones(1, device="npu:0")
torch.npu.current_stream(1)
"""


def probe() -> str | None:
    if inspect.isbuiltin(torch_npu._C._npu_getCurrentStream):
        return "assumed, since only an initialised device shows it; the fix is harmless without it"
    return None


def fix() -> None:
    make_default_stream = torch_npu._C._npu_getDefaultStream

    @cache
    def visit(index: int) -> None:
        if index >= torch.npu.device_count():
            raise RuntimeError(
                f"Device index value {index} is out of index range [0, {torch.npu.device_count()})"
            )
        if index >= 0:
            with torch.npu.device(index):
                make_default_stream(index)

    def visiting(get_stream: Callable[[int], Any]) -> Callable[[int], Any]:
        @hidden_from_dynamo
        @wraps(get_stream)
        def get(index: int) -> Any:
            if index not in (-1, torch.npu.current_device()) and index not in used_devices():
                note_use(__name__)
            visit(index)
            return get_stream(index)

        return get

    torch_npu._C._npu_getCurrentStream = visiting(torch_npu._C._npu_getCurrentStream)
    torch_npu._C._npu_getDefaultStream = visiting(torch_npu._C._npu_getDefaultStream)
    torch._C._accelerator_getStream = visiting(torch._C._accelerator_getStream)
