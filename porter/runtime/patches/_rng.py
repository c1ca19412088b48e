"""What the patches of the higher-order rng ops share."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

# Some releases import it late, and it would then undo the fixes.
import torch_npu.utils._inductor

from porter.runtime.patch_use import note_use
from porter.torch_compat import replace_existing

Kernel = Callable[..., Any]


def operand_npu(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """The NPU that an op with these arguments draws on, or None if it runs elsewhere."""
    device = kwargs.get("device")
    if device is None:
        device = next((each.device for each in args if isinstance(each, torch.Tensor)), "cpu")
    device = torch.device(device)
    return device if device.type == "npu" else None


def route(op: Any, key: Any, leading: int, kernel: Kernel) -> None:
    """Send the op's NPU calls at a dispatch key or mode to `kernel`, with the device put first.

    `leading` arguments come before the operands. `py_impl` would refuse a second registration.
    """
    table = op.py_kernels if isinstance(key, torch._C.DispatchKey) else op.python_key_table
    other = table.get(key) or op.py_kernels[torch._C.DispatchKey.BackendSelect]

    @torch._disable_dynamo  # after a graph break it would compile the op, to other random numbers
    def choose(*args: Any, **kwargs: Any) -> Any:
        device = operand_npu(args[leading:], kwargs)
        if device is None:
            return other(*args, **kwargs)
        note_use(kernel.__module__)
        return kernel(device, *args, **kwargs)

    table[key] = choose
    op._dispatch_cache.clear()


def mark_fixed(op: Any) -> None:
    """Keep torch_npu from patching the op again. Not every release looks at the mark."""
    op._npu_patched = True
    do_nothing = partial(note_use, op.name())  # the patch has the name of its op
    replace_existing(torch_npu.utils._inductor, **{f"patch_register_{op.name()}_op": do_nothing})


def probe_result(op: Any, seen: list[str]) -> str | None:
    """What a probe returns: what it saw, and whether torch_npu would patch the op a second time."""
    unmarked = [] if getattr(op, "_npu_patched", False) else ["_npu_patched is not set"]
    return "; ".join(seen + unmarked) or None
