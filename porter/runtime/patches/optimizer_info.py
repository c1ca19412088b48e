"""No OptimizerInfo lists the NPU in supports_fused_on, so fused optimizers go untested on it."""

import sys
from typing import Any

AFTER = "torch.testing._internal.common_optimizers"


def probe() -> str | None:
    names = [info.name for info in _fused_on_cuda_only()]
    return f"fused on CUDA and not on the NPU: {', '.join(names)}" if names else None


def fix() -> None:
    for info in _fused_on_cuda_only():
        info.supports_fused_on += ("npu",)


def _fused_on_cuda_only() -> list[Any]:
    infos = sys.modules[AFTER].optim_db
    return [info for info in infos if {"cuda", "npu"} & set(info.supports_fused_on) == {"cuda"}]
