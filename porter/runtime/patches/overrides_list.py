"""torch_npu adds or replaces public functions of torch that torch.overrides lists neither as
overridable nor as ignored. PyTorch's test of __torch_function__ asserts on import that none exists.
"""

from typing import Any

import torch

AFTER = "torch.testing._internal.common_utils"


def probe() -> str | None:
    names = [function.__name__ for function in _unlisted()]
    return f"not listed: {', '.join(names)}" if names else None


def fix() -> None:
    torch.overrides.get_ignored_functions().update(_unlisted())  # the set is cached
    torch.overrides._get_overridable_functions.cache_clear()


def _unlisted() -> list[Any]:
    functional = torch.nn.functional
    added = [
        torch.to_dlpack,
        torch.from_dlpack,
        getattr(functional, "dropout_with_byte_mask", None),
        getattr(torch.Tensor, "type_raw", None),  # where some releases keep torch's own `type`
    ]
    listed = {None, *torch.overrides.get_ignored_functions()}
    return [function for function in added if function not in listed]
