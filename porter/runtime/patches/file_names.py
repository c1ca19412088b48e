"""transfer_to_npu replaces "cuda" in every positional string, device or not, so
torch.load("my_cuda.pt") opens my_npu.pt.
"""

import sys
from functools import partial, wraps
from typing import Any

import torch

from porter.runtime.patches import TRANSFER

AFTER = TRANSFER


def probe() -> str | None:
    (name,) = sys.modules[TRANSFER]._replace_cuda_to_npu_in_list(["my_cuda.pt"], False)
    return None if name == "my_cuda.pt" else f"the argument 'my_cuda.pt' becomes {name!r}"


def fix() -> None:
    transfer: Any = sys.modules[TRANSFER]
    replace, load = transfer._replace_cuda_to_npu_in_list, torch.load.__wrapped__

    def replace_devices(arguments: list[Any], integers: bool) -> list[Any]:
        return [
            given if isinstance(given, str) and given.partition(":")[0] != "cuda" else replaced
            for given, replaced in zip(arguments, replace(list(arguments), integers), strict=True)
        ]

    @wraps(torch.load)
    def load_named_file(*args: Any, **options: Any) -> Any:
        """Even a file that is called just "cuda" keeps its name."""
        return transfer._wrapper_cuda(wraps(load)(partial(load, *args[:1])))(*args[1:], **options)

    transfer._replace_cuda_to_npu_in_list = replace_devices
    torch.load = load_named_file
