"""Beside transfer_to_npu, torch.cuda.is_tf32_supported() raises, or answers for bfloat16. The
harness's tf32_on_and_off asks it, and then runs a test twice with a switch that no NPU reads.
"""

import torch

from porter.runtime.patches import TRANSFER

AFTER = TRANSFER


def probe() -> str | None:
    try:
        answer = torch.cuda.is_tf32_supported()
    except TypeError as error:
        return f"torch.cuda.is_tf32_supported() raises TypeError: {error}"
    return "torch.cuda.is_tf32_supported() is true" if answer else None


def fix() -> None:
    def is_tf32_supported() -> bool:
        return False

    torch.cuda.is_tf32_supported = is_tf32_supported
