"""LocalTensorMode, in which DTensor's tests run all ranks in one process, reads the CPU's generator
state for any device but CUDA, so its random ops raise on the NPU.
"""

import inspect
import sys
from typing import Any

from porter.runtime.patches._function_strings import has_string, npu_word, replace_strings

AFTER = "torch.distributed._local_tensor"
SCRIPT = """
import torch
import torch_npu
import torch.distributed as dist
from torch_npu.contrib import transfer_to_npu
from torch.distributed._local_tensor import LocalTensorMode
from torch.distributed.tensor import Shard, init_device_mesh, rand
from torch.testing._internal.distributed.fake_pg import FakeStore

dist.init_process_group("cpu:fake,npu:fake", store=FakeStore(), rank=0, world_size=2)
try:
    with LocalTensorMode(2):
        rand(8, device_mesh=init_device_mesh("npu", (2,)), placements=[Shard(0)])
finally:
    dist.destroy_process_group()
"""


def probe() -> str | None:
    if has_string(_region(), "cuda") and not has_string(_region(), "npu"):
        return "_LocalOffsetBasedRNGTracker._distribute_region has a branch for CUDA only"
    return None


def fix() -> None:
    replace_strings(_region(), {"cuda": npu_word(__name__)})


def _region() -> Any:
    return inspect.unwrap(sys.modules[AFTER]._LocalOffsetBasedRNGTracker._distribute_region)
