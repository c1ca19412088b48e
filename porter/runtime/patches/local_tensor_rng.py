"""LocalTensorMode, in which DTensor's tests run all ranks in one process, reads the CPU's generator
state for any device but CUDA, so its random ops raise on the NPU.
"""

import inspect
import sys
from typing import Any

from porter.runtime.patches._function_strings import has_string, replace_strings

AFTER = "torch.distributed._local_tensor"


def probe() -> str | None:
    if has_string(_region(), "cuda") and not has_string(_region(), "npu"):
        return "_LocalOffsetBasedRNGTracker._distribute_region has a branch for CUDA only"
    return None


def fix() -> None:
    replace_strings(_region(), {"cuda": "npu"})


def _region() -> Any:
    return inspect.unwrap(sys.modules[AFTER]._LocalOffsetBasedRNGTracker._distribute_region)
