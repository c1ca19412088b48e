"""CPU kernels for torch_npu's backward pass, where the CPU's own is missing or does not fit."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

aten = torch.ops.aten

_MEAN = 1  # of a loss's `reduction`
# The indices of these are int32 on an NPU. The CPU takes only int64.
_WITH_INDICES = (
    *("max_pool3d_with_indices_backward", "adaptive_max_pool3d_backward"),
    *("max_unpool2d", "max_unpool3d"),
)
# An NPU keeps the statistics of these in float32, also beside a weight in half precision.
_NORMS = ("native_batch_norm_backward", "native_layer_norm_backward")


def table() -> dict[str, Callable[..., Any]]:
    return {
        "aten::matmul_backward": matmul_backward,
        "aten::log_sigmoid_backward": log_sigmoid_backward,
        "npu::kl_div_backward": kl_div_backward,
        "npu::kl_div_target_backward": kl_div_target_backward,
        "npu::l1_loss_backward": l1_loss_backward,
        "npu::npu_binary_cross_entropy_with_logits_backward": bce_with_logits_backward,
        "npu::npu_renorm_backward": renorm_backward,
        "npu::repeat_interleave_backward_int": repeat_interleave_backward,
        "npu::repeat_interleave_backward_tensor": repeat_interleave_backward,
        **{
            f"aten::{name}": partial(_widened, name, {torch.int32: torch.int64})
            for name in _WITH_INDICES
        },
        **{f"aten::{name}": partial(_norm_backward, name) for name in _NORMS},
    }


def _widened(name: str, dtypes: dict[torch.dtype, torch.dtype], *arguments: Any) -> Any:
    widened = [
        each.to(dtypes.get(each.dtype, each.dtype)) if isinstance(each, Tensor) else each
        for each in arguments
    ]
    return getattr(aten, name).default(*widened)


def _norm_backward(name: str, *arguments: Any) -> Any:
    is_mixed = any(isinstance(each, Tensor) and each.dtype == torch.float32 for each in arguments)
    halves = (torch.float16, torch.bfloat16) if is_mixed else ()
    return _widened(name, dict.fromkeys(halves, torch.float32), *arguments)


def log_sigmoid_backward(gradient: Tensor, tensor: Tensor, buffer: Tensor) -> Tensor:
    """An NPU leaves the buffer empty."""
    return aten.log_sigmoid_backward(gradient, tensor, aten.log_sigmoid_forward(tensor)[1])


def matmul_backward(
    grad: Tensor, left: Tensor, right: Tensor, mask: Sequence[bool]
) -> tuple[Tensor | None, Tensor | None]:
    """As in torch_npu, a gradient may keep the batch dimensions of the other operand."""
    if right.dim() == 1:
        right, grad = right.unsqueeze(-1), grad.unsqueeze(-1)
    if left.dim() == 1:
        left, grad = left.unsqueeze(0), grad.unsqueeze(-2)
    for_left = grad @ right.mH if mask[0] else None
    if right.dim() == 2:  # one product for all the batches needs less memory
        left, grad = left.flatten(0, -2), grad.flatten(0, -2)
    return for_left, left.mH @ grad if mask[1] else None


def repeat_interleave_backward(
    gradient: Tensor, tensor: Tensor, repeats: Tensor | int, dim: int | None = None
) -> Tensor:
    flat = tensor.flatten() if dim is None or tensor.dim() == 0 else tensor
    sources = torch.arange(flat.shape[dim or 0], device="cpu").repeat_interleave(repeats)
    return gradient.new_zeros(flat.shape).index_add_(dim or 0, sources, gradient)


def renorm_backward(gradient: Tensor, tensor: Tensor, p: float, dim: int, limit: float) -> Tensor:
    """Of `tensor * limit / norm`, in the slices whose norm is above the limit."""
    values = tensor.to(torch.promote_types(tensor.dtype, torch.float32))
    others = [each for each in range(values.dim()) if each != dim % values.dim()]
    norm = torch.linalg.vector_norm(values, p, others, keepdim=True)
    if p == torch.inf:
        largest = values.abs() == norm
        slope = values.sgn() * largest / largest.sum(others, keepdim=True)
    else:
        slope = torch.where(values == 0, 0, values.sgn() * (values.abs() / norm) ** (p - 1))
    along = (values.conj() * gradient).sum(others, keepdim=True).real
    inverse = 1 / (norm + 1e-7)  # as in the forward pass
    return torch.where(
        norm > limit, limit * inverse * (gradient - inverse * along * slope), gradient
    )


# Losses. Each `slope` is the derivative for the elements, before they are reduced.


def _through_loss(gradient: Tensor, slope: Tensor, reduction: int) -> Tensor:
    return gradient * slope / (slope.numel() if reduction == _MEAN else 1)


def l1_loss_backward(gradient: Tensor, tensor: Tensor, target: Tensor, reduction: int) -> Tensor:
    return _through_loss(gradient, (tensor - target).sgn(), reduction)


def kl_div_backward(
    gradient: Tensor,
    tensor: Tensor,
    target: Tensor,
    reduction: int = _MEAN,
    *,
    log_target: bool = False,
) -> Tensor:
    slope, _ = torch.broadcast_tensors(-(target.exp() if log_target else target), tensor)
    return _through_loss(gradient, slope, reduction).sum_to_size(tensor.shape)


def kl_div_target_backward(
    gradient: Tensor,
    tensor: Tensor,
    target: Tensor,
    reduction: int = _MEAN,
    *,
    log_target: bool = False,
) -> Tensor:
    if log_target:
        slope = target.exp() * (target + 1 - tensor)
    else:
        slope = torch.where(target == 0, 0, target.log() + 1) - tensor
    return _through_loss(gradient, slope, reduction).sum_to_size(target.shape)


def bce_with_logits_backward(
    gradient: Tensor,
    logits: Tensor,
    target: Tensor,
    weight: Tensor | None,
    positive_weight: Tensor | None,
    reduction: int,
) -> Tensor:
    positive = target if positive_weight is None else target * positive_weight
    slope = (1 - target + positive) * logits.sigmoid() - positive
    return _through_loss(gradient, slope if weight is None else slope * weight, reduction)
