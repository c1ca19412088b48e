"""transfer_to_npu hides torch.is_autocast_enabled from dynamo, so a function that calls it, as
torch's attention and transformer modules do, cannot be compiled with fullgraph=True. In some
releases it leaves the function as it is, so that it answers for CUDA inside an NPU autocast.
"""

from functools import wraps

import torch

from porter.runtime.patches import TRANSFER

AFTER = TRANSFER


def probe() -> str | None:
    if getattr(torch.is_autocast_enabled, "_torchdynamo_disable", False):
        return "torch.is_autocast_enabled is wrapped in torch._dynamo.disable"
    if torch.is_autocast_enabled is torch._C.is_autocast_enabled:
        return "torch.is_autocast_enabled() answers for CUDA"
    return None


def fix() -> None:
    original = torch._C.is_autocast_enabled

    @wraps(original)
    def is_autocast_enabled(device_type: str = "npu") -> bool:
        return original("npu" if device_type == "cuda" else device_type)

    torch.is_autocast_enabled = is_autocast_enabled
