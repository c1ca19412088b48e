"""Kernels that torch_npu has and the CPU lacks. They get CPU tensors over the device's memory."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from porter.simulator import attention, backward_kernels
from porter.simulator.limits import NotSimulated

Kernel = Callable[..., Any]

_FIRST_ASCEND_DTYPE = 256  # lower numbers are torch's own

# If autograd needs it, these run on the device, so they need no backward kernel.
DIFFERENTIATED_BY_PARTS = {"aten::_thnn_fused_lstm_cell", "aten::_thnn_fused_gru_cell"}


def table() -> dict[str, Kernel]:
    return {
        **attention.table(),
        **backward_kernels.table(),
        "aten::native_dropout": lambda tensor, p, train: npu_dropout(tensor, p),
        "aten::native_dropout_backward": lambda grad, mask, scale: apply_mask(
            grad, mask, 1 - 1 / scale
        ),
        "npu::_npu_dropout": npu_dropout,
        "npu::npu_dropout_backward": apply_mask,
        "npu::npu_transpose": npu_transpose,
        "npu::npu_transpose.out": _with_out(npu_transpose),
        "npu::npu_dtype_cast": npu_dtype_cast,
        "npu::npu_dtype_cast_backward": npu_dtype_cast,
        "npu::_npu_dtype_cast": npu_dtype_cast,
        "npu::_npu_dtype_cast_backward": npu_dtype_cast,
        "aten::_thnn_fused_lstm_cell": lstm_cell,
        "aten::_thnn_fused_gru_cell": gru_cell,
        "aten::_masked_scale": lambda tensor, mask, scale: tensor * mask * scale,
        "aten::batch_norm_stats": batch_norm_stats,
        "aten::batch_norm_gather_stats_with_counts": batch_norm_gather_stats,
        "aten::batch_norm_elemt": batch_norm_elemt,
        "aten::batch_norm_elemt.out": _with_out(batch_norm_elemt),
        "aten::batch_norm_backward_reduce": batch_norm_backward_reduce,
        "aten::batch_norm_backward_elemt": batch_norm_backward_elemt,
        **{f"aten::{name}.dtype": partial(_widened, name) for name in _PRODUCTS},
        **{f"aten::{name}.dtype_out": _with_out(partial(_widened, name)) for name in _PRODUCTS},
    }


def _with_out(kernel: Kernel) -> Kernel:
    def into(*arguments: object, out: Tensor, **keywords: object) -> Tensor:
        result = kernel(*arguments, **keywords)
        return out.resize_(result.shape).copy_(result)

    return into


# Dropout. Its mask has a bit for each element, lowest bit first, in blocks of 128. If nothing
# or everything is dropped, torch_npu's own kernel gives the values.


def _bit_values() -> Tensor:
    return 2 ** torch.arange(8, dtype=torch.uint8, device="cpu")


def npu_dropout(tensor: Tensor, p: float) -> tuple[Tensor, Tensor]:
    bits = tensor.new_empty(math.ceil(tensor.numel() / 128) * 16, 8, dtype=torch.uint8)
    mask = bits.bernoulli_(1 - p).mul_(_bit_values()).sum(1, dtype=torch.uint8)
    return apply_mask(tensor, mask, p), mask


def apply_mask(tensor: Tensor, mask: Tensor, p: float) -> Tensor:
    if mask.dtype != torch.uint8 or mask.numel() * 8 < tensor.numel():
        raise RuntimeError(
            f"a dropout mask packs {tensor.numel()} elements into uint8, 8 to a byte, "
            f"but got {mask.numel()} of {mask.dtype}"
        )
    if not tensor.is_floating_point():
        raise RuntimeError(f"dropout needs a floating-point tensor, but got {tensor.dtype}")
    dropped = (mask.reshape(-1, 1) & _bit_values()) == 0
    dropped = dropped.view(-1)[: tensor.numel()].view(tensor.shape)
    return (tensor.contiguous() * (1 / (1 - p) if p < 1 else 0)).masked_fill_(dropped, 0)


def npu_transpose(tensor: Tensor, order: Sequence[int], require_contiguous: bool = True) -> Tensor:
    return tensor.permute(order).clone(memory_format=torch.contiguous_format)


def npu_dtype_cast(tensor: Tensor, dtype: torch.dtype | int, *others: int | None) -> Tensor:
    if any(isinstance(each, int) and each >= _FIRST_ASCEND_DTYPE for each in (dtype, *others)):
        raise NotSimulated("npu::npu_dtype_cast with a dtype that only Ascend has")
    return torch.ops.aten.new_empty(tensor, tensor.shape, dtype=dtype).copy_(tensor)


# Recurrent cells. The last result is a workspace for the fused backward kernel, which is not used.


def _biased(gates: Tensor, bias: Tensor | None) -> Tensor:
    return gates if bias is None else gates + bias


def lstm_cell(
    input_gates: Tensor,
    hidden_gates: Tensor,
    cell: Tensor,
    input_bias: Tensor | None = None,
    hidden_bias: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    gates = _biased(input_gates, input_bias) + _biased(hidden_gates, hidden_bias)
    admit, forget, candidate, emit = gates.chunk(4, 1)
    admit, forget, emit = admit.sigmoid(), forget.sigmoid(), emit.sigmoid()
    candidate = candidate.tanh()
    cell = forget * cell + admit * candidate
    return emit * cell.tanh(), cell, torch.cat([admit, forget, candidate, emit], 1).detach()


def gru_cell(
    input_gates: Tensor,
    hidden_gates: Tensor,
    hidden: Tensor,
    input_bias: Tensor | None = None,
    hidden_bias: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    input_reset, input_update, input_new = _biased(input_gates, input_bias).chunk(3, 1)
    hidden_reset, hidden_update, hidden_new = _biased(hidden_gates, hidden_bias).chunk(3, 1)
    new = (input_new + (input_reset + hidden_reset).sigmoid() * hidden_new).tanh()
    return new + (input_update + hidden_update).sigmoid() * (hidden - new), new.detach()


# The steps of SyncBatchNorm. Statistics are kept in at least float32.


def _accumulated(tensor: Tensor) -> Tensor:
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def _all_but_channels(tensor: Tensor) -> list[int]:
    return [0, *range(2, tensor.dim())]


def _per_channel(values: Tensor, like: Tensor) -> Tensor:
    return values.reshape(-1, *[1] * (like.dim() - 2))


def batch_norm_stats(tensor: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    variance, mean = torch.var_mean(_accumulated(tensor), _all_but_channels(tensor), correction=0)
    return mean, (variance + eps).rsqrt()


def batch_norm_gather_stats(
    tensor: Tensor,
    means: Tensor,
    inverse_deviations: Tensor,
    running_mean: Tensor | None,
    running_variance: Tensor | None,
    momentum: float,
    eps: float,
    counts: Tensor,
) -> tuple[Tensor, Tensor]:
    counts = counts.to(means.dtype).reshape(-1, 1)
    total = counts.sum()
    mean = (means * counts).sum(0) / total
    spread = inverse_deviations**-2 - eps + (means - mean) ** 2
    squares = (spread * counts).masked_fill(counts == 0, 0).sum(0)
    for running, value in ((running_mean, mean), (running_variance, squares / (total - 1))):
        if running is not None:
            running.copy_(running * (1 - momentum) + value * momentum)
    return mean, (squares / total + eps).rsqrt()


def batch_norm_elemt(
    tensor: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    inverse_deviation: Tensor,
    eps: float,
) -> Tensor:
    scale = inverse_deviation if weight is None else inverse_deviation * weight
    result = (tensor - _per_channel(mean, tensor)) * _per_channel(scale, tensor)
    return (result if bias is None else result + _per_channel(bias, tensor)).to(tensor.dtype)


def batch_norm_backward_reduce(
    gradient: Tensor,
    tensor: Tensor,
    mean: Tensor,
    inverse_deviation: Tensor,
    weight: Tensor | None,
    *wanted: bool,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    gradient = _accumulated(gradient)
    total = gradient.sum(_all_but_channels(tensor))
    centred = (gradient * (tensor - _per_channel(mean, tensor))).sum(_all_but_channels(tensor))
    dtype = total.dtype if weight is None else weight.dtype
    return total, centred, (centred * inverse_deviation).to(dtype), total.to(dtype, copy=True)


def batch_norm_backward_elemt(
    gradient: Tensor,
    tensor: Tensor,
    mean: Tensor,
    inverse_deviation: Tensor,
    weight: Tensor | None,
    total: Tensor,
    centred: Tensor,
    counts: Tensor,
) -> Tensor:
    spread = partial(_per_channel, like=tensor)
    count = counts.sum()
    slope = centred / count * inverse_deviation**2
    result = gradient - spread(total / count) - (tensor - spread(mean)) * spread(slope)
    scale = inverse_deviation if weight is None else inverse_deviation * weight
    return (result * spread(scale)).to(tensor.dtype)


# Matrix products with an `out_dtype`.

_PRODUCTS = ("mm", "bmm", "addmm", "baddbmm")


def _widened(name: str, *arguments: Any, **factors: object) -> Tensor:
    *operands, dtype = arguments
    left, right = (operand.dtype for operand in operands[-2:])
    if left != right or dtype not in (left, torch.promote_types(left, torch.float32)):
        raise RuntimeError(f"{name} cannot make {dtype} from {left} and {right}")
    return getattr(torch, name)(*(operand.to(dtype) for operand in operands), **factors)
