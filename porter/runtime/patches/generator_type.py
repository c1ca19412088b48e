"""transfer_to_npu makes torch.Generator() return an instance of a subclass, which
graphsafe_set_state and NPUGraph.register_generator_state reject with "expected a Generator".
"""

from typing import Any

import torch

from porter.runtime.patch_use import note_use
from porter.runtime.patches import TRANSFER

AFTER = TRANSFER
SCRIPT = """
import torch
import torch_npu
from torch_npu.contrib import transfer_to_npu

torch.npu.init()
generator = torch.Generator("npu")
torch.npu.default_generators[0].clone_state().graphsafe_set_state(generator)
"""


def probe() -> str | None:
    kind = type(torch.Generator())
    return None if kind is torch._C.Generator else f"type(torch.Generator()) is {kind.__name__}"


def fix() -> None:
    real, transferring = torch._C.Generator, torch.Generator

    class Meta(type(transferring)):  # type: ignore[misc]
        def __instancecheck__(cls, instance: Any) -> bool:
            return type.__instancecheck__(real if cls is Generator else cls, instance)

    class Generator(transferring, metaclass=Meta):  # type: ignore[misc, valid-type]
        def __new__(cls, device: Any = "cpu") -> Any:
            generator = super().__new__(cls, device)  # this turns "cuda" into "npu"
            if cls is Generator and generator.device.type == "npu":
                note_use(__name__)
            return real(generator.device) if cls is Generator else generator

    Generator.__module__, Generator.__qualname__ = "torch", "Generator"
    torch.Generator = Generator
    torch.jit._builtins._register_builtin(Generator, "aten::Generator")  # as torch's own is
