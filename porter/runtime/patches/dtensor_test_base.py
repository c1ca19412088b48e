"""DTensorTestBase gives each rank its own device for nccl and xccl only, so with hccl every rank
can end up on NPU 0. In some releases it also builds its meshes for the device type "cuda".
"""

import sys
from typing import Any

from porter.runtime.patches._function_strings import replace_strings
from porter.runtime.patches._init_pg_probe import leaves_device_unset

AFTER = "torch.testing._internal.distributed._tensor.common_dtensor"


def probe() -> str | None:
    helpers = sys.modules[AFTER]
    if helpers.DEVICE_TYPE == "cuda":
        return "common_dtensor.DEVICE_TYPE is 'cuda'"
    return leaves_device_unset(helpers.DTensorTestBase.init_pg)


def fix() -> None:
    helpers: Any = sys.modules[AFTER]
    if helpers.DEVICE_TYPE == "cuda":
        helpers.DEVICE_TYPE, helpers.PG_BACKEND = "npu", "hccl"
    # nccl takes xccl's place, because transfer_to_npu accepts it as another name for hccl.
    words = {"nccl": "hccl", "xccl": "nccl", "cpu:gloo,cuda:nccl": "cpu:gloo,npu:hccl"}
    replace_strings(helpers.DTensorTestBase.init_pg, words)
