"""transfer_to_npu makes torch.cuda.is_available() true, but leaves out private functions that
PyTorch then calls: jit_utils fails on import, and get_cycles_per_ms and inductor's graphs raise.
"""

import os

import torch

from porter.runtime.patches import TRANSFER

AFTER = TRANSFER
NEEDED_TO_IMPORT = True


def probe() -> str | None:
    if not hasattr(torch._C, "_cuda_getCompiledVersion"):
        return "torch._C has no _cuda_getCompiledVersion"
    return None


def fix() -> None:
    torch._C._cuda_getCompiledVersion = lambda: 0  # older than any version that a test asks for
    torch._C._cuda_getArchFlags = lambda: None  # built for no architecture of NVIDIA's
    torch._C._cuda_cudaCachingAllocator_is_enabled = _allocator_caches
    if hasattr(torch.npu, "_sleep"):  # not in every release
        torch.cuda._sleep = torch.npu._sleep


def _allocator_caches() -> bool:
    return os.environ.get("PYTORCH_NO_NPU_MEMORY_CACHING", "0") == "0"
