"""transfer_to_npu replaces inductor's get_gpu_type with a function that has no cache_clear, so
importing torch_npu._inductor after it raises and inductor fails, even on the CPU. It also makes
has_triton() always False, and Triton then finds both its NPU driver and its CUDA driver active.
"""

import functools
import sys

import torch

from porter.import_hooks import after_import
from porter.runtime.patches import TRANSFER

AFTER = TRANSFER
NEEDED_TO_IMPORT = True


def probe() -> str | None:
    if not hasattr(torch._inductor.utils.get_gpu_type, "cache_clear"):
        return "torch._inductor.utils.get_gpu_type has no cache_clear"
    if torch.utils._triton.has_triton.__module__ == TRANSFER:
        return "torch.utils._triton.has_triton is transfer_to_npu's constant"
    return None


def fix() -> None:
    # Inductor's own version is left behind in some modules. It fails on finding two kinds of GPU.
    _rebind("get_gpu_type", ("torch._inductor.utils", TRANSFER), _get_gpu_type)
    _rebind("has_triton", (TRANSFER,), _has_triton)
    after_import("triton.backends", _turn_off_cuda_driver)


def _turn_off_cuda_driver() -> None:
    """It asks torch.cuda.is_available(), and Triton refuses to choose between two drivers."""
    if nvidia := sys.modules["triton.backends"].backends.get("nvidia"):
        nvidia.driver.is_active = staticmethod(lambda: False)


@functools.cache
def _get_gpu_type() -> str:
    return "npu"


def _has_triton(**options: object) -> bool:
    return torch.utils._triton.has_triton_package() and torch.npu.is_available()


def _rebind(name: str, origins: tuple[str, ...], function: object) -> None:
    """In every module of torch that has imported the name from one of the origins."""
    for path, module in list(sys.modules.items()):
        if path.startswith("torch."):
            bound = getattr(module, "__dict__", {}).get(name)
            if getattr(bound, "__module__", None) in origins:
                setattr(module, name, function)
