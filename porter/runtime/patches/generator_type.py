"""transfer_to_npu makes torch.Generator() return an instance of a subclass, which
graphsafe_set_state and NPUGraph.register_generator_state reject with "expected a Generator".
"""

from typing import Any

import torch

from porter.runtime.patches import TRANSFER

AFTER = TRANSFER


def probe() -> str | None:
    kind = type(torch.Generator())
    return None if kind is torch._C.Generator else f"type(torch.Generator()) is {kind.__name__}"


def mend() -> None:
    proxy = torch.Generator
    create = proxy.__new__

    def new(cls: Any, device: Any = "cpu") -> Any:
        generator = create(cls, device)  # this turns "cuda" into "npu"
        return torch._C.Generator(generator.device) if cls is proxy else generator

    proxy.__new__ = new
