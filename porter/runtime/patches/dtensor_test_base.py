"""DTensorTestBase gives each rank its own device for nccl and xccl only, so with hccl every rank
can end up on NPU 0. In some releases it also builds its meshes for the device type "cuda", and
DTensorContinuousTestBase sets no device at all.
"""

import sys
from typing import Any

import torch

from porter.runtime.patches._function_strings import replace_strings
from porter.runtime.patches._init_pg_probe import leaves_device_unset

AFTER = "torch.testing._internal.distributed._tensor.common_dtensor"


def probe() -> str | None:
    helpers = sys.modules[AFTER]
    if helpers.DEVICE_TYPE == "cuda":
        return "common_dtensor.DEVICE_TYPE is 'cuda'"
    if _continuous_base_without_device():
        return "DTensorContinuousTestBase has no _init_pg that sets a device"
    return leaves_device_unset(helpers.DTensorTestBase.init_pg)


def fix() -> None:
    helpers: Any = sys.modules[AFTER]
    if helpers.DEVICE_TYPE == "cuda":
        helpers.DEVICE_TYPE, helpers.PG_BACKEND = "npu", "hccl"
    # nccl takes xccl's place, because transfer_to_npu accepts it as another name for hccl.
    words = {"nccl": "hccl", "xccl": "nccl", "cpu:gloo,cuda:nccl": "cpu:gloo,npu:hccl"}
    replace_strings(helpers.DTensorTestBase.init_pg, words)
    if base := _continuous_base_without_device():

        def init_pg(cls: Any, rank: int, *args: Any) -> None:
            if cls.device_type() == "npu":
                torch.npu.set_device(rank)
            super(base, cls)._init_pg(rank, *args)

        base._init_pg = classmethod(init_pg)


def _continuous_base_without_device() -> Any:
    base = getattr(sys.modules[AFTER], "DTensorContinuousTestBase", None)
    return base if base and "_init_pg" not in vars(base) else None
