"""The harness finds out that there is no cuDNN by making a tensor on device 0. It does so while
common_modules and many test files are imported, so every process and every rank opens NPU 0.
"""

import sys
from typing import Any

AFTER = "torch.testing._internal.common_cuda"


def probe() -> str | None:
    flag = sys.modules[AFTER].TEST_CUDNN
    return None if isinstance(flag, bool) else "TEST_CUDNN asks the device when it is read"


def fix() -> None:
    harness: Any = sys.modules[AFTER]
    harness.TEST_CUDNN = False
