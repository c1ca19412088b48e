"""DTensorTestBase gives each rank its own device for nccl and xccl only, so with hccl every rank
can end up on NPU 0.
"""

from porter.runtime.patches._ranks import leaves_device_unset
from porter.runtime.patches._respell import respell

AFTER = "torch.testing._internal.distributed._tensor.common_dtensor"


def probe() -> str | None:
    from torch.testing._internal.distributed._tensor.common_dtensor import DTensorTestBase

    return leaves_device_unset(DTensorTestBase.init_pg, eager_init=False)


def fix() -> None:
    from torch.testing._internal.distributed._tensor.common_dtensor import DTensorTestBase

    respell(DTensorTestBase.init_pg, {"xccl": "hccl"})
