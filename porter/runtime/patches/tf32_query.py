"""Beside transfer_to_npu, torch.cuda.is_tf32_supported() gives the answer for bfloat16. The
harness's tf32_on_and_off then runs a test twice, with a switch that no NPU reads.
"""

import torch

from porter.runtime.patches import TRANSFER

AFTER = TRANSFER


def probe() -> str | None:
    # Calling it would initialise the device.
    if "is_bf16_supported" in torch.cuda.is_tf32_supported.__code__.co_names:
        return "torch.cuda.is_tf32_supported() calls is_bf16_supported()"
    return None


def fix() -> None:
    def is_tf32_supported() -> bool:
        return False

    torch.cuda.is_tf32_supported = is_tf32_supported
