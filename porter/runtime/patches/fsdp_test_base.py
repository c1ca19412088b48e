"""The harness's common_fsdp does not know the NPU, so FSDP tests build their models and meshes
for the device type "cuda" or "cpu".
"""

import torch

AFTER = "torch.testing._internal.common_fsdp"


def probe() -> str | None:
    from torch.testing._internal.common_fsdp import DEVICE_TYPE

    return None if DEVICE_TYPE == "npu" else f"common_fsdp.DEVICE_TYPE is {DEVICE_TYPE!r}"


def fix() -> None:
    from torch.testing._internal import common_fsdp

    common_fsdp.DEVICE_TYPE = "npu"
    common_fsdp.DISTRIBUTED_BACKEND = "hccl"
    common_fsdp.DEVICE_COUNT = torch.npu.device_count()
