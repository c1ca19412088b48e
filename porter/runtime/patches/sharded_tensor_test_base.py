"""ShardedTensorTestBase defaults to nccl, so its tests skip for want of GPUs however many NPUs
there are, and it gives a rank its own device for nccl and xccl only.
"""

from porter.runtime.patches._ranks import leaves_device_unset
from porter.runtime.patches._respell import respell

AFTER = "torch.testing._internal.distributed._shard.sharded_tensor"


def probe() -> str | None:
    from torch.testing._internal.distributed._shard.sharded_tensor import ShardedTensorTestBase

    return leaves_device_unset(ShardedTensorTestBase.init_pg)


def fix() -> None:
    from torch.testing._internal.distributed._shard import sharded_tensor as helpers

    base = helpers.ShardedTensorTestBase
    for function in (base.init_pg, base.init_comms, helpers.with_comms):
        respell(function, {"nccl": "hccl"})
