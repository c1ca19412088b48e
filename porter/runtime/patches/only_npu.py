"""PyTorch's harness has no onlyNPU. Ports made by hand import it from common_device_type, as they
can from a torch that has been patched in place.
"""

import sys
from typing import Any

AFTER = "torch.testing._internal.common_device_type"
NEEDED_TO_IMPORT = True


def probe() -> str | None:
    return None if hasattr(sys.modules[AFTER], "onlyNPU") else "common_device_type has no onlyNPU"


def fix() -> None:
    harness: Any = sys.modules[AFTER]
    harness.onlyNPU = harness.onlyPRIVATEUSE1
