"""With fallback_random, torch_npu's decomposition of native_dropout takes train=None for False,
returns its input itself for p=0, raises on a 0-d tensor, sends bool masks and CPU tensors to the
packed-mask ops, and lets two dropouts of one tensor be merged into one. Inductor has no lowering
for those ops, so it cannot compile them if implicit_fallbacks is off.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import decompositions as stock
from torch._meta_registrations import device_hint
from torch._prims_common.wrappers import out_wrapper

from porter.runtime.patch_use import note_use

AFTER = "torch_npu._inductor"
SCRIPT = """
import torch
import torch_npu
import torch_npu._inductor


def drop(x):
    return torch.native_dropout(x, 0.5, None)[0]


x = torch.ones(200, device="npu", requires_grad=True)
with torch._inductor.config.patch(fallback_random=True):
    dropped = torch.compile(drop, fullgraph=True)(x)
assert set(dropped.tolist()) == {0, 2}, "with train=None, nothing is dropped"
"""

aten = torch.ops.aten


def probe() -> str | None:
    from torch._inductor import config, decomposition

    decompose = decomposition.decompositions.get(aten.native_dropout.default)
    if decompose is None:
        return "inductor expects a bool mask of native_dropout, and the NPU's kernel packs it"
    x = torch.empty(2, device="meta")
    with config.patch(fallback_random=True):
        result = decompose(x, 0.5, None)
    if result is not NotImplemented and result[0] is x:
        return "native_dropout(x, 0.5, None) decomposes to x itself"
    return None


def fix() -> None:
    from torch._functorch.compile_utils import rand_ops
    from torch._inductor import decomposition, lowering

    forward = out_wrapper("out0", "out1")(_dropout)
    backward = out_wrapper()(_dropout_backward)
    for packet, function, in_inductor in (
        (aten.native_dropout, forward, _npu_only(forward)),
        (aten.native_dropout_backward, backward, backward),
    ):
        for op in (packet.default, packet.out):
            # Everywhere that torch_npu puts its own.
            torch._decomp.decomposition_table[op] = torch._decomp.meta_table[op] = function
            op.py_kernels[torch._C.DispatchKey.Meta] = function
            op._dispatch_cache.clear()
            decomposition.decompositions[op] = in_inductor
    decomposition.extra_random_decomps[aten.native_dropout.default] = forward
    decomposition.fast_random_decomps.cache_clear()
    rand_ops.append(torch.ops.npu._npu_dropout)  # the ops that are never common subexpressions
    # Lowerings would not last: torch_npu resets them each time that it loads another backend.
    lowering.FALLBACK_ALLOW_LIST.update(["npu::_npu_dropout", "npu::npu_dropout_backward"])


def _dropout(
    input: torch.Tensor, p: float, train: bool | None
) -> tuple[torch.Tensor, torch.Tensor]:
    """On the NPU, the branches are those of torch_npu's eager kernel."""
    if not _on_npu(input):
        return stock.native_dropout(input, p, train)
    note_use(__name__)
    if p == 0 or train is False:
        return input.clone(), torch.ones_like(input, dtype=torch.bool)
    if p == 1 or not torch._inductor.config.fallback_random:
        return stock.native_dropout(input, p, True)
    return torch.ops.npu._npu_dropout(input, p)


def _dropout_backward(grad_output: torch.Tensor, mask: torch.Tensor, scale: float) -> torch.Tensor:
    if not _on_npu(grad_output) or mask.dtype != torch.uint8:
        return stock.native_dropout_backward(grad_output, mask, scale)
    note_use(__name__)
    # The packed op would give an empty gradient the shape of the mask.
    if scale == 1 or grad_output.numel() == 0:
        return grad_output.clone()
    if scale == 0:
        return torch.zeros_like(grad_output)
    return torch.ops.npu.npu_dropout_backward(grad_output, mask, 1 - 1 / scale)


def _npu_only(decompose: Callable[..., Any]) -> Callable[..., Any]:
    """With fallback_random, inductor calls the eager kernel of other devices."""

    def guarded(input: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        note_use(__name__)  # torch_npu would decompose it on any device
        return decompose(input, *args, **kwargs) if _on_npu(input) else NotImplemented

    return guarded


def _on_npu(tensor: torch.Tensor) -> bool:
    """Inside a meta kernel, a fake tensor says that it is on the meta device."""
    return (device_hint(tensor) if tensor.is_meta else tensor.device.type) == "npu"
