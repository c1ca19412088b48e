"""`tl.reduce` and `tl.associative_scan`, which combine whole blocks at each step.

Triton's interpreter combines one element at a time, which takes minutes for an ordinary tensor.
"""

from collections.abc import Callable
from typing import Any

import numpy
import triton.language as tl

from porter.simulator.interpreted.builder import make_tensor, numbers

Call = Callable[..., Any]


def reduce(call: Call, input: Any, axis: Any, combine_fn: Any, keep_dims: bool = False) -> Any:
    tensors = _as_list(input)
    rows = [_along(tensor, axis) for tensor in tensors]
    if combine_fn is tl.standard._sum_combine:
        wide = numpy.float64 if tensors[0].dtype.is_floating() else None
        rows = [rows[0].sum(0, wide, keepdims=True)]
    while (count := len(rows[0])) > 1:
        # Neighbours are combined, so the function need not be commutative.
        paired = count - count % 2
        left, right = ([row[start:paired:2] for row in rows] for start in (0, 1))
        combined = zip(_combine(call, combine_fn, tensors, left, right), rows, strict=True)
        rows = [numpy.concatenate([pairs, row[paired:]]) for pairs, row in combined]
    sizes = [int(size) for size in tensors[0].handle.data.shape]
    gone = range(len(sizes)) if axis is None else [axis % len(sizes)]
    shape = [
        1 if at in gone else size for at, size in enumerate(sizes) if keep_dims or at not in gone
    ]
    pairs = zip(rows, tensors, strict=True)
    return _like(input, [make_tensor(row, tensor.dtype, shape) for row, tensor in pairs])


def reduce_with_indices(
    call: Call, input: Any, axis: int, combine_fn: Any, keep_dims: bool = False
) -> Any:
    shape = input.handle.data.shape
    indices = make_tensor(numpy.indices(shape)[axis], tl.int32, shape)
    return reduce(call, (input, indices), axis, combine_fn, keep_dims)


def scan(call: Call, input: Any, axis: int, combine_fn: Any, reverse: bool = False) -> Any:
    tensors = _as_list(input)
    order = slice(None, None, -1 if reverse else 1)
    rows = [_along(tensor, axis)[order] for tensor in tensors]
    distance = 1
    while distance < len(rows[0]):
        left, right = [row[:-distance] for row in rows], [row[distance:] for row in rows]
        combined = zip(rows, _combine(call, combine_fn, tensors, left, right), strict=True)
        rows = [numpy.concatenate([row[:distance], rest]) for row, rest in combined]
        distance *= 2
    blocks = zip((numpy.moveaxis(row[order], 0, axis) for row in rows), tensors, strict=True)
    return _like(input, [make_tensor(block, each.dtype, block.shape) for block, each in blocks])


def _along(tensor: Any, axis: int | None) -> Any:
    values = numbers(tensor.handle)
    return values.reshape(-1) if axis is None else numpy.moveaxis(values, axis, 0)


def _combine(
    call: Call, function: Any, tensors: list[Any], left: list[Any], right: list[Any]
) -> list[Any]:
    operands = zip([*left, *right], tensors * 2, strict=True)
    results = call(function, *(make_tensor(row, each.dtype, [row.size]) for row, each in operands))
    flat = (numpy.broadcast_to(numbers(each.handle), left[0].size) for each in _as_list(results))
    return [values.reshape(left[0].shape) for values in flat]


def _as_list(value: Any) -> list[Any]:
    return [value] if isinstance(value, tl.tensor) else list(value)


def _like(input: Any, results: list[Any]) -> Any:
    return results[0] if isinstance(input, tl.tensor) else tuple(results)
