"""native_dropout takes train=None for True, but its derivative takes it for False, so the
gradient is not scaled and, on the NPU, not masked. torch_npu has the formula from torch.
"""

import inspect
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from porter import torch_compat
from porter.runtime.patch_use import note_use
from porter.runtime.patches import TRANSFER

AFTER = TRANSFER
SCRIPT = """
import torch
import torch_npu

x = torch.ones(64, device="npu", requires_grad=True)
dropped, _ = torch.native_dropout(x, 0.5, None)
dropped.sum().backward()
assert x.grad.tolist() == dropped.tolist(), "the gradient is not masked and scaled"
"""

_KEY = torch._C.DispatchKey.AutogradPrivateUse1
_library = torch.library.Library("aten", "IMPL")


def probe() -> str | None:
    """It asks the CPU's formula, since asking the NPU's would initialise the device."""
    if _library._op_impls or _KEY in torch.ops.aten.native_dropout.default.py_kernels:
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
    if not (get_kernel := torch_compat.find("kernel getter")):
        _fix_in_python()
        return
    differentiate = get_kernel("aten::native_dropout", _KEY)

    def kernel(keys: Any, input: torch.Tensor, p: float, train: bool | None) -> Any:
        if train is None:
            note_use(__name__)
        return differentiate.call_boxed(keys, input, p, train is not False)

    _library.impl("native_dropout", kernel, _KEY.name, with_keyset=True)


class _KeepingHash(partial[Any]):
    """An op's hash is that of its callable, and ops are already keys of torch's tables."""

    def __hash__(self) -> int:
        return hash(inspect.unwrap(self.func))


def _fix_in_python() -> None:
    """A new kernel could not call the one that it replaces, so the callers are wrapped instead."""
    packet = torch.ops.aten.native_dropout
    op = packet.default

    def with_default(call: Callable[..., Any]) -> Callable[..., Any]:
        def native_dropout(input: Any, p: float, train: bool | None, **options: Any) -> Any:
            if train is None and getattr(input, "is_npu", False):
                note_use(__name__)
                train = True
            return call(input, p, train, **options)

        return wraps(call)(native_dropout)

    op.py_impl(_KEY)(with_default(lambda *args: op._op_dk(_KEY, *args)))  # for tracing
    for owner in (op, packet):
        owner._op = _KeepingHash(with_default(owner._op))
    torch.native_dropout = with_default(torch.native_dropout)
    torch.jit._builtins._register_builtin(torch.native_dropout, "aten::native_dropout")
