"""The harness's common_utils has no TEST_NPU and no to_npu. Ports made by hand import them, as they
can from a torch that has been patched in place.
"""

import sys
from typing import Any

import torch

AFTER = "torch.testing._internal.common_utils"
NEEDED_TO_IMPORT = True


def probe() -> str | None:
    return None if hasattr(sys.modules[AFTER], "to_npu") else "common_utils has no to_npu"


def fix() -> None:
    harness: Any = sys.modules[AFTER]
    harness.TEST_NPU = torch.npu.is_available()
    harness.to_npu = harness.to_gpu  # beside transfer_to_npu, its "cuda" is the NPU
