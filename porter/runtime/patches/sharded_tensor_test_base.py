"""ShardedTensorTestBase defaults to nccl, so its tests skip with "too few GPUs" however many NPUs
there are. It also sets no device for an hccl rank.
"""

from porter.runtime.patches._function_strings import replace_strings
from porter.runtime.patches._init_pg_probe import leaves_device_unset

AFTER = "torch.testing._internal.distributed._shard.sharded_tensor"


def probe() -> str | None:
    from torch.testing._internal.distributed._shard import sharded_tensor as helpers

    if "nccl" in helpers.with_comms.__defaults__:
        return "the default backend of with_comms is nccl"
    return leaves_device_unset(helpers.ShardedTensorTestBase.init_pg)


def fix() -> None:
    from torch.testing._internal.distributed._shard import sharded_tensor as helpers

    base = helpers.ShardedTensorTestBase
    for function in (base.init_pg, base.init_comms, helpers.with_comms):
        replace_strings(function, {"nccl": "hccl"})
