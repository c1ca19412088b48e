"""transfer_to_npu makes torch.cuda.is_available() true, but leaves out private functions that
PyTorch's test harness then calls: jit_utils fails on import, and get_cycles_per_ms raises.
"""

import torch

AFTER = "torch.testing._internal.common_utils"
NEEDED_TO_IMPORT = True


def probe() -> str | None:
    if not hasattr(torch._C, "_cuda_getCompiledVersion"):
        return "torch._C has no _cuda_getCompiledVersion"
    return None


def fix() -> None:
    torch._C._cuda_getCompiledVersion = lambda: 0  # older than any version that a test asks for
    if hasattr(torch.npu, "_sleep"):  # not in every release
        torch.cuda._sleep = torch.npu._sleep
