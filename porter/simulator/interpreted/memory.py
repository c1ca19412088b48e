"""Checks the addresses that a Triton kernel uses, since a wrong one would end the process."""

import functools
from typing import Any

import numpy
import torch

from porter.simulator.limits import NotSimulated


class Memory:
    """The device's memory, as one launch uses it."""

    def __init__(self, tensors: list[torch.Tensor]) -> None:
        self.written: set[int] = set()  # places in `tensors`
        self._spans = [_span(tensor) for tensor in tensors]

    def use(self, pointers: Any, mask: Any, *, writes: bool) -> None:
        addresses = pointers.data if mask is None else pointers.data[numpy.asarray(mask.data)]
        if not addresses.size:
            return
        width = max(1, pointers.get_element_ty().primitive_bitwidth // 8)
        low, high = int(addresses.min()), int(addresses.max()) + width
        if not any(begin <= low and high <= end for begin, end in self._spans):
            self._check_allocated(addresses, width)
        if writes:
            spans = enumerate(self._spans)
            self.written.update(index for index, span in spans if span[0] < high and low < span[1])

    def _check_allocated(self, addresses: Any, width: int) -> None:
        """As on hardware, a kernel may go past its tensors while it stays in allocated memory."""
        inside = numpy.zeros(addresses.shape, bool)
        for begin, size in self._segments:
            inside |= (addresses >= begin) & (addresses <= begin + size - width)
        if not inside.all():
            raise NotSimulated("a Triton kernel that goes outside the device's allocated memory")

    @functools.cached_property
    def _segments(self) -> list[tuple[int, int]]:
        return [(each["address"], each["total_size"]) for each in torch.npu.memory_snapshot()]


def _span(tensor: torch.Tensor) -> tuple[int, int]:
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    count = 1 + sum((size - 1) * stride for size, stride in steps) if tensor.numel() else 0
    return tensor.data_ptr(), tensor.data_ptr() + count * tensor.element_size()
