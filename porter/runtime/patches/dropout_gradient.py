"""native_dropout takes train=None for True, but its derivative takes it for False, so the
gradient is not scaled and, on the NPU, not masked. torch_npu has the formula from torch.
"""

from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from porter.runtime.patches import TRANSFER

AFTER = TRANSFER

_library = torch.library.Library("aten", "IMPL")


def probe() -> str | None:
    """It asks the CPU's formula, since asking the NPU's would initialise the device."""
    if _library._op_impls:
        return None
    scales = []

    class Recording(TorchDispatchMode):
        def __torch_dispatch__(
            self, op: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            if op is torch.ops.aten.native_dropout_backward.default:
                scales.append(args[2])
            return op(*args, **kwargs or {})

    with torch.enable_grad():
        result, _ = torch.native_dropout(torch.empty(0, requires_grad=True), 0.5, None)
    with torch.no_grad(), Recording():
        result.grad_fn(torch.empty(0))
    return (
        None if scales == [2] else f"for p=0.5 and train=None, the gradient's scale is {scales[0]}"
    )


def fix() -> None:
    key = "AutogradPrivateUse1"
    differentiate = torch.library.get_kernel("aten::native_dropout", key)

    def kernel(keys: Any, input: torch.Tensor, p: float, train: bool | None) -> Any:
        return differentiate.call_boxed(keys, input, p, train is not False)

    _library.impl("native_dropout", kernel, key, with_keyset=True)
