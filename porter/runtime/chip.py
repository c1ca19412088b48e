"""What kind of NPU this machine has.

Asking CANN starts its runtime, whose threads a later fork would lack. So a fork asks, unless the
process uses the device already.
"""

import os
import sys
from functools import cache
from typing import NamedTuple

from porter.runtime import throwaway


class Chip(NamedTuple):
    name: str
    has_bfloat16: bool


@cache
def of_this_machine() -> Chip:
    """Call this once torch_npu is imported. It opens no device."""
    torch_npu = sys.modules["torch_npu"]
    if not torch_npu.npu.device_count():
        return Chip("no chip", False)

    def ask() -> tuple[str, bool]:
        # The public is_bf16_supported() initialises the device.
        return torch_npu._C._npu_getDeviceName(), torch_npu._C._npu_is_bf16_supported()

    is_harmless = torch_npu.npu.is_initialized() or os.environ.get("PORTER_DEVICE") == "sim"
    answer = None if is_harmless else throwaway.answer_of(ask)
    return Chip(*(answer or ask()))
