"""largeTensorTest skips every test on an NPU as "Unknown device type", and with device="cuda" it
runs the test however little memory is free.
"""

import gc
import sys
import unittest
from typing import Any
from unittest import mock

import torch

AFTER = "torch.testing._internal.common_device_type"


def probe() -> str | None:
    try:
        with mock.patch.object(torch, "npu"), mock.patch.object(gc, "collect"):
            torch.npu.mem_get_info.return_value = (2, 2)
            torch.npu.get_per_process_memory_fraction.return_value = 1.0
            sys.modules[AFTER]._has_sufficient_memory("npu:0", 1)
    except unittest.SkipTest as skip:
        return f"asking for one byte on npu:0 skips the test: {skip}"
    return None


def fix() -> None:
    harness: Any = sys.modules[AFTER]
    original = harness._has_sufficient_memory

    def has_sufficient_memory(device: Any, size: int) -> bool:
        if torch.device(device).type not in ("npu", "cuda"):
            return original(device, size)  # which may compare it with the string "cpu"
        if not torch.npu.is_available():
            return False
        gc.collect()
        torch.npu.empty_cache()
        index = torch.device(device).index or 0
        free, _ = torch.npu.mem_get_info(index)
        return free * torch.npu.get_per_process_memory_fraction(index) >= size

    harness._has_sufficient_memory = has_sufficient_memory
