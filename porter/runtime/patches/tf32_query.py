"""Beside transfer_to_npu, torch.cuda.is_tf32_supported() gives the answer for bfloat16. The
harness's tf32_on_and_off then runs a test twice, with a switch that no NPU reads.
"""

import torch

from porter.runtime.patch_use import note_use
from porter.runtime.patches import TRANSFER

AFTER = TRANSFER
SCRIPT = """
import torch
import torch_npu
from torch_npu.contrib import transfer_to_npu

assert not torch.cuda.is_tf32_supported(), "an NPU has no TF32"
"""


def probe() -> str | None:
    # Calling it would initialise the device.
    if "is_bf16_supported" in torch.cuda.is_tf32_supported.__code__.co_names:
        return "torch.cuda.is_tf32_supported() calls is_bf16_supported()"
    return None


def fix() -> None:
    def is_tf32_supported() -> bool:
        note_use(__name__)
        return False

    torch.cuda.is_tf32_supported = is_tf32_supported
