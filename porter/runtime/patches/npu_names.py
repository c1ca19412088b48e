"""PyTorch's harness has no onlyNPU and no TEST_NPU. Ports made by hand import them from it, as they
can from a torch that has been patched in place.
"""

import sys
from typing import Any

import torch

from porter.runtime.imports import after_import

AFTER = "torch.testing._internal.common_utils"
DEVICE_TYPES = "torch.testing._internal.common_device_type"


def probe() -> str | None:
    return None if hasattr(sys.modules[AFTER], "TEST_NPU") else "common_utils has no TEST_NPU"


def mend() -> None:
    harness: Any = sys.modules[AFTER]
    harness.TEST_NPU = torch.npu.is_available()
    after_import(DEVICE_TYPES, _add_decorator)


def _add_decorator() -> None:
    harness: Any = sys.modules[DEVICE_TYPES]
    harness.onlyNPU = harness.onlyPRIVATEUSE1
