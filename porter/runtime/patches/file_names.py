"""transfer_to_npu replaces "cuda" in every positional string, device or not, so
torch.load("my_cuda.pt") opens my_npu.pt.
"""

import sys
from collections.abc import Callable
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
    replace = transfer._replace_cuda_to_npu_in_list

    @torch._dynamo.disable
    def replace_devices(arguments: list[Any], integers: bool) -> list[Any]:
        return [
            given if isinstance(given, str) and given.partition(":")[0] != "cuda" else replaced
            for given, replaced in zip(arguments, replace(list(arguments), integers), strict=True)
        ]

    transfer._replace_cuda_to_npu_in_list = replace_devices
    torch.load = _sparing_the_file(torch.load)
    torch.from_file = _sparing_the_file(torch.from_file)


def _sparing_the_file(wrapped: Any) -> Callable[..., Any]:
    """Even a file that is called just "cuda" keeps its name."""

    @wraps(wrapped)
    def call(*args: Any, **kwargs: Any) -> Any:
        bound = wraps(wrapped)(partial(wrapped.__wrapped__, *args[:1]))
        return sys.modules[TRANSFER]._wrapper_cuda(bound)(*args[1:], **kwargs)

    return call
