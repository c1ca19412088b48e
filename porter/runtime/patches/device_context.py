"""Dynamo knows `with torch.cuda.device(...)` but not `with torch.npu.device(...)`, so a function
that uses it cannot be compiled with fullgraph=True.
"""

from typing import Any

import torch
import torch_npu

from porter.runtime.patch_use import note_use
from porter.runtime.patches import TRANSFER
from porter.runtime.patches._cuda_redirect import npu_for_cuda

AFTER = TRANSFER
SCRIPT = """
import torch
import torch_npu


def doubled(x):
    with torch.npu.device(0):
        return x * 2


torch.compile(doubled, backend="eager", fullgraph=True)(torch.ones(2, device="npu"))
"""


def probe() -> str | None:
    if torch.cuda._exchange_device is not exchange_device:
        return "dynamo changes the device with CUDA's _exchange_device"
    return None


def exchange_device(index: int) -> int:
    """Make `index` the current device, and return the one before. A negative one does nothing."""
    note_use(__name__)
    if index < 0:
        return -1
    before = torch.npu.current_device()
    torch.npu.set_device(index)
    return before


def device_index(device: Any, *args: Any, **options: Any) -> int:
    return torch_npu.npu.utils._get_device_index(npu_for_cuda(device), *args, **options)


def fix() -> None:
    from torch._dynamo.variables import ctx_manager

    # After transfer_to_npu, torch.cuda.device is torch.npu.device, and dynamo calls these for it.
    torch.cuda._exchange_device = torch.cuda._maybe_exchange_device = exchange_device
    torch.cuda._get_device_index = device_index
    torch.fx.node.has_side_effect(exchange_device)
    # Newer releases look all of them up once, when dynamo is imported.
    variable = ctx_manager.CUDADeviceVariable
    variable._exchange_fn = variable._maybe_exchange_fn = staticmethod(exchange_device)
    variable._get_device_index_fn = staticmethod(device_index)
    getattr(ctx_manager, "_device_context_manager_map", {})[torch.npu.device] = variable
