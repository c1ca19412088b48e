"""torch.npu.get_device_capability() returns None, so every comparison with it raises TypeError,
among them SM80OrLater and the like in torch.testing._internal.common_cuda. The major and minor of
get_device_properties() are None too.

It becomes (8, 0), the first capability with bfloat16 and without float8, unless
TORCH_NPU_DEVICE_CAPABILITY names another.
"""

import os
import warnings
from functools import wraps
from typing import Any

import torch
import torch_npu

from porter.runtime.patch_use import note_use

AFTER = "torch_npu"  # transfer_to_npu then copies the fixed function to torch.cuda
SCRIPT = """
import torch
import torch_npu

assert torch.npu.get_device_capability() is not None, "the capability is None"
"""
NEEDED_TO_IMPORT = True
DEFAULT = (8, 0)


def probe() -> str | None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the process may have made warnings errors
        capability = torch.npu.get_device_capability()
    return "torch.npu.get_device_capability() is None" if capability is None else None


def fix() -> None:
    original = torch.npu.get_device_capability

    @wraps(original)
    def get_device_capability(device: Any = None) -> tuple[int, int]:
        chosen = os.environ.get("TORCH_NPU_DEVICE_CAPABILITY") and original(device)
        if not chosen:
            note_use(__name__)
        return chosen or DEFAULT

    torch.npu.get_device_capability = get_device_capability
    properties = torch_npu._C._NPUDeviceProperties
    properties.major = property(lambda self: get_device_capability()[0])
    properties.minor = property(lambda self: get_device_capability()[1])
    properties.gcnArchName = property(lambda self: self.name)  # as on CUDA; AMD checks search it
