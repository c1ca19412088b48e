"""transfer_to_npu hides torch.is_autocast_enabled from dynamo, so a function that calls it, as
torch's attention and transformer modules do, cannot be compiled with fullgraph=True. In some
releases it leaves the function as it is, so that it answers for CUDA inside an NPU autocast.
"""

from functools import wraps
from typing import Any

import torch

from porter.runtime.patch_use import note_use
from porter.runtime.patches import TRANSFER

AFTER = TRANSFER
SCRIPT = """
import torch
import torch_npu
from torch_npu.contrib import transfer_to_npu

add = torch.compile(lambda x: x + torch.is_autocast_enabled(), backend="eager", fullgraph=True)
with torch.autocast("npu"):
    assert add(torch.zeros(1)).item() == 1, "is_autocast_enabled() is false inside an autocast"
"""


def probe() -> str | None:
    if getattr(torch.is_autocast_enabled, "_torchdynamo_disable", False):
        return "torch.is_autocast_enabled is wrapped in torch._dynamo.disable"
    if torch.is_autocast_enabled is torch._C.is_autocast_enabled:
        return "torch.is_autocast_enabled() answers for CUDA"
    return None


def fix() -> None:
    original = torch._C.is_autocast_enabled
    answered_for_cuda = torch.is_autocast_enabled is original

    @wraps(original)
    def is_autocast_enabled(device_type: str = "npu") -> bool:
        is_enabled = original("npu" if device_type == "cuda" else device_type)
        if torch.compiler.is_dynamo_compiling() or (answered_for_cuda and is_enabled):
            note_use(__name__)
        return is_enabled

    @wraps(torch._C.set_autocast_enabled)
    def set_autocast_enabled(*args: Any, **kwargs: Any) -> None:
        *device, enabled = (*args, *(kwargs[key] for key in sorted(kwargs)))
        torch._C.set_autocast_enabled("npu" if device in ([], ["cuda"]) else device[0], enabled)

    torch.is_autocast_enabled = is_autocast_enabled
    # TorchScript cannot compile the wrapper, and torch's attention modules call it.
    torch.jit._builtins._register_builtin(is_autocast_enabled, "aten::is_autocast_enabled")
    # Dynamo restores what it reads with the one by calling the other, so they must agree.
    if torch.set_autocast_enabled is torch._C.set_autocast_enabled:
        torch.set_autocast_enabled = set_autocast_enabled
