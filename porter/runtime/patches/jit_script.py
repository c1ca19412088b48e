"""transfer_to_npu makes torch.jit.script and script_method return their argument, so TorchScript
tests pass without compiling anything.
"""

import torch

from porter.runtime.patches import TRANSFER

AFTER = TRANSFER


def probe() -> str | None:
    def forward(self: object) -> None: ...

    if torch.jit.script_method(forward) is forward:
        return "torch.jit.script_method(f) is f"
    return None


def fix() -> None:
    torch.jit.script = torch.jit._script.script
    torch.jit.script_method = torch.jit._script.script_method
