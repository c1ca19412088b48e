"""Beside transfer_to_npu, get_all_device_types() lists "cuda" and not "npu", so a loop over it
compares NPU tensors with the wrong name.
"""

import sys
from typing import Any

AFTER = "torch.testing._internal.common_device_type"


def probe() -> str | None:
    kinds = sys.modules[AFTER].get_all_device_types()
    return f"get_all_device_types() is {kinds}" if "cuda" in kinds else None


def fix() -> None:
    harness: Any = sys.modules[AFTER]
    original = harness.get_all_device_types
    harness.get_all_device_types = lambda: [kind.replace("cuda", "npu") for kind in original()]
