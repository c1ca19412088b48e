"""transfer_to_npu makes torch.jit.script and script_method return their argument, so TorchScript
tests pass without compiling anything.
"""

import torch

from porter.runtime.patches import TRANSFER

AFTER = TRANSFER


def probe() -> str | None:
    # A call would not tell: with PYTORCH_JIT=0, torch's own function returns its argument too.
    if torch.jit.script_method is not torch.jit._script.script_method:
        return "torch.jit.script_method is not torch's"
    return None


def fix() -> None:
    torch.jit.script = torch.jit._script.script
    torch.jit.script_method = torch.jit._script.script_method
