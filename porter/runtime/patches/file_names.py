"""transfer_to_npu replaces "cuda" in every positional string, device or not, so
torch.load("my_cuda.pt") opens my_npu.pt.
"""

import sys
from functools import partial, wraps
from typing import Any

import torch

from porter.runtime.patch_use import note_use
from porter.runtime.patches import TRANSFER

AFTER = TRANSFER
SCRIPT = """
import torch
import torch_npu
from torch_npu.contrib import transfer_to_npu
import tempfile

with tempfile.NamedTemporaryFile(suffix="_cuda.pt") as file:
    torch.save(torch.ones(2), file.name)
    torch.load(file.name)
"""


def probe() -> str | None:
    (name,) = sys.modules[TRANSFER]._replace_cuda_to_npu_in_list(["my_cuda.pt"], False)
    return None if name == "my_cuda.pt" else f"the argument 'my_cuda.pt' becomes {name!r}"


def _is_no_device(argument: object) -> bool:
    """Whether transfer_to_npu would take it for one."""
    if not isinstance(argument, str) or "cuda" not in argument:
        return False
    if argument.partition(":")[0] == "cuda":
        return False
    note_use(__name__)
    return True


def fix() -> None:
    transfer: Any = sys.modules[TRANSFER]
    replace, load = transfer._replace_cuda_to_npu_in_list, torch.load.__wrapped__

    def replace_devices(arguments: list[Any], integers: bool) -> list[Any]:
        return [
            given if _is_no_device(given) else replaced
            for given, replaced in zip(arguments, replace(list(arguments), integers), strict=True)
        ]

    @wraps(torch.load)
    def load_named_file(*args: Any, **options: Any) -> Any:
        """Even a file that is called just "cuda" keeps its name."""
        if args and isinstance(args[0], str) and "cuda" in args[0]:
            note_use(__name__)
        return transfer._wrapper_cuda(wraps(load)(partial(load, *args[:1])))(*args[1:], **options)

    transfer._replace_cuda_to_npu_in_list = replace_devices
    torch.load = load_named_file
