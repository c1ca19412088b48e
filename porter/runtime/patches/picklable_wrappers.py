"""The wrappers of transfer_to_npu carry the names of the functions that they hide, so Tensor.to,
torch.load and others cannot be pickled, and cannot be sent to another process.
"""

import inspect
import sys
from collections.abc import Iterator
from functools import reduce
from typing import Any

import torch

from porter.runtime.patches import TRANSFER

AFTER = TRANSFER


def probe() -> str | None:
    return next((f"pickle cannot find {module}.{name}" for _, module, name in _misnamed()), None)


def fix() -> None:
    for wrapper, module, name in _misnamed():
        wrapper.__module__, wrapper.__qualname__ = module, name


def _misnamed() -> Iterator[tuple[Any, str, str]]:
    """Each wrapper that pickle cannot find, with the module and the name under which it is."""
    modules = torch, torch.cuda, torch.amp, torch.distributed
    places = [(each, each.__name__, "") for each in modules]
    places += [(torch.Tensor, "torch", "Tensor."), (torch.nn.Module, "torch.nn", "Module.")]
    for owner, module, prefix in places:
        for name, value in list(vars(owner).items()):
            if _is_wrapper(value) and _found_by_pickle(value) is not value:
                yield value, module, prefix + name


def _is_wrapper(value: Any) -> bool:
    if not inspect.isfunction(value) or not hasattr(value, "__wrapped__"):
        return False
    return value.__globals__.get("__name__") == TRANSFER or _is_wrapper(value.__wrapped__)


def _found_by_pickle(function: Any) -> Any:
    module = sys.modules.get(function.__module__)
    names = function.__qualname__.split(".")
    return reduce(lambda owner, name: getattr(owner, name, None), names, module)
