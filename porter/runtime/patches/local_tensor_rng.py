"""LocalTensorMode, in which DTensor's tests run all ranks in one process, reads the CPU's generator
state for any device but CUDA, so its random ops raise on the NPU.
"""

import inspect
import sys
from typing import Any

from porter.runtime.patches._respell import mentions, respell

AFTER = "torch.distributed._local_tensor"


def probe() -> str | None:
    if mentions(_region(), "cuda") and not mentions(_region(), "npu"):
        return "_LocalOffsetBasedRNGTracker._distribute_region has a branch for CUDA only"
    return None


def fix() -> None:
    respell(_region(), {"cuda": "npu"})


def _region() -> Any:
    return inspect.unwrap(sys.modules[AFTER]._LocalOffsetBasedRNGTracker._distribute_region)
