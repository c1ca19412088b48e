"""HCCL's C calls, carried out at once on the simulated device's memory, which is the host's.

Arguments arrive as integers, in the order in which hccl.cpp forwards them.
"""

import ctypes
import functools
import os
from collections.abc import Callable, Iterable
from typing import Any

import torch

from porter.simulator.build import RUNTIME
from porter.simulator.hccl_communicator import Communicator, Parts, new_meeting_place
from porter.simulator.limits import NotSimulated
from porter.simulator.refusals import collectives, hook

# HcclResult, HcclDataType and HcclReduceOp of hccl_types.h.
_SUCCESS, _BAD_PARAMETER, _INTERNAL_ERROR, _NOT_SUPPORTED = 0, 1, 4, 5
_ERROR_CODES = {
    NotSimulated: _NOT_SUPPORTED,
    NotImplementedError: _NOT_SUPPORTED,
    ValueError: _BAD_PARAMETER,
}
_DTYPES = {
    0: torch.int8,
    1: torch.int16,
    2: torch.int32,
    3: torch.float16,
    4: torch.float32,
    5: torch.int64,
    6: torch.uint64,
    7: torch.uint8,
    8: torch.uint16,
    9: torch.uint32,
    10: torch.float64,
    11: torch.bfloat16,
    15: torch.float8_e4m3fn,
    16: torch.float8_e5m2,
}
_REDUCTIONS = {"sum": torch.add, "prod": torch.mul, "max": torch.maximum, "min": torch.minimum}

_groups: dict[int, Communicator] = {}
# One list for each open HcclGroupStart: the receives that its end waits for.
_batches: list[list[Any]] = []


def run(name: str, arguments: list[int]) -> int:
    """Carry out one call. Nothing can be raised through C, so errors go the way CANN's do."""
    try:
        # The caller's modes, default device and autocast are not meant for these tensors.
        with (
            torch._C.DisableTorchFunction(),
            torch._C._DisableTorchDispatch(),
            torch._C._DisableFuncTorch(),
        ):
            if name in _SETUP:
                _SETUP[name](*arguments)
            elif name not in _TRANSFERS:
                raise NotSimulated(name)
            elif torch.npu.is_current_stream_capturing():
                raise NotSimulated(f"{name} in a captured graph")
            else:
                _TRANSFERS[name](_groups[arguments[0]], *arguments[1:])
    except BaseException as error:
        ctypes.CDLL(RUNTIME).porter_set_error(f"{name}: {error}".encode(errors="replace"))
        codes = (code for kind, code in _ERROR_CODES.items() if isinstance(error, kind))
        return next(codes, _INTERNAL_ERROR)
    return _SUCCESS


def _get_root_info(info: int) -> None:
    place = os.fsencode(new_meeting_place()) + b"\0"
    ctypes.memmove(info, place, len(place))


def _create(size: int, info: int, rank: int, name: int, result: int) -> None:
    for address in [address for address, group in _groups.items() if group.handle.destroyed]:
        del _groups[address]
    group = Communicator(os.fsdecode(ctypes.string_at(info)), rank, size, ctypes.string_at(name))
    address = ctypes.addressof(group.handle)
    _groups[address] = group
    ctypes.c_void_p.from_address(result).value = address


def _start_batch() -> None:
    _batches.append([])


def _end_batch() -> None:
    _finish(_batches.pop())


def _finish(receives: list[Any]) -> None:
    if _batches:
        _batches[-1] += receives
    else:
        for work in receives:
            work.wait()


def _send(group: Communicator, data: int, count: int, kind: int, peer: int) -> None:
    group.send(_view(data, count, kind), peer)


def _receive(group: Communicator, data: int, count: int, kind: int, peer: int) -> None:
    _finish([group.receive(_view(data, count, kind), peer)])


def _all_reduce(
    group: Communicator, source: int, result: int, count: int, kind: int, op: int
) -> None:
    sent = _to_all(group, _view(source, count, kind))
    _combine(group, sent, _view(result, count, kind), op)


def _reduce(
    group: Communicator, source: int, result: int, count: int, kind: int, op: int, root: int
) -> None:
    sent = {root: _view(source, count, kind)}
    if group.rank == root:
        _combine(group, sent, _view(result, count, kind), op)
    else:
        group.exchange(sent, {}, _reduction(sent[root].dtype, op))


def _reduce_scatter(
    group: Communicator, source: int, result: int, count: int, kind: int, op: int
) -> None:
    _combine(group, _even(group, source, count, kind), _view(result, count, kind), op)


def _reduce_scatter_uneven(
    group: Communicator,
    source: int,
    counts: int,
    starts: int,
    result: int,
    count: int,
    kind: int,
    op: int,
) -> None:
    _combine(group, _uneven(group, source, counts, starts, kind), _view(result, count, kind), op)


def _broadcast(group: Communicator, address: int, count: int, kind: int, root: int) -> None:
    data = _view(address, count, kind)
    group.exchange(_to_all(group, data) if group.rank == root else {}, {root: data})


def _scatter(
    group: Communicator, source: int, result: int, count: int, kind: int, root: int
) -> None:
    sent = _even(group, source, count, kind) if group.rank == root else {}
    group.exchange(sent, {root: _view(result, count, kind)})


def _all_gather(group: Communicator, source: int, result: int, count: int, kind: int) -> None:
    group.exchange(_to_all(group, _view(source, count, kind)), _even(group, result, count, kind))


def _all_gather_uneven(
    group: Communicator, source: int, count: int, result: int, counts: int, starts: int, kind: int
) -> None:
    sent = _to_all(group, _view(source, count, kind))
    group.exchange(sent, _uneven(group, result, counts, starts, kind))


def _all_to_all(group: Communicator, *buffers: int) -> None:
    group.exchange(_even(group, *buffers[:3]), _even(group, *buffers[3:]))


def _all_to_all_uneven(group: Communicator, *buffers: int) -> None:
    group.exchange(_uneven(group, *buffers[:4]), _uneven(group, *buffers[4:]))


def _combine(group: Communicator, sent: Parts, result: torch.Tensor, op: int) -> None:
    """Reduce what every rank sends to this one, in rank order so that all get the same bits."""
    got = {peer: torch.empty_like(result) for peer in group.ranks}
    group.exchange(sent, got, _reduction(result.dtype, op))
    result.copy_(functools.reduce([*_REDUCTIONS.values()][op], got.values()))


def _reduction(dtype: torch.dtype, op: int) -> str:
    """The reduction in words. Raises if HCCL does not have it."""
    name, dtype_name = [*_REDUCTIONS][op], str(dtype).removeprefix("torch.")
    if hook.chip and (refusal := collectives.refusal(name, dtype_name, hook.chip)):
        raise NotImplementedError(refusal.text(hook.chip))
    return f"{name} on {dtype_name}"


def _view(address: int, count: int, kind: int, start: int = 0) -> torch.Tensor:
    if kind not in _DTYPES:
        raise NotSimulated(f"HCCL data type {kind}")
    dtype = _DTYPES[kind]
    if count == 0:
        return torch.empty(0, dtype=dtype)
    memory = ctypes.c_char * (count * dtype.itemsize)
    return torch.frombuffer(memory.from_address(address + start * dtype.itemsize), dtype=dtype)


def _to_all(group: Communicator, data: torch.Tensor) -> Parts:
    return dict.fromkeys(group.ranks, data)


def _even(group: Communicator, address: int, count: int, kind: int) -> Parts:
    return {peer: _view(address, count, kind, peer * count) for peer in group.ranks}


def _uneven(group: Communicator, address: int, counts: int, starts: int, kind: int) -> Parts:
    def read(table: int) -> Iterable[int]:
        return (ctypes.c_uint64 * len(group.ranks)).from_address(table)

    spans = zip(group.ranks, read(counts), read(starts), strict=True)
    return {peer: _view(address, count, kind, start) for peer, count, start in spans}


_SETUP: dict[str, Callable[..., None]] = {
    "HcclGetRootInfo": _get_root_info,
    "HcclCommInitRootInfo": _create,
    "HcclGroupStart": _start_batch,
    "HcclGroupEnd": _end_batch,
}
_TRANSFERS: dict[str, Callable[..., None]] = {
    "HcclSend": _send,
    "HcclRecv": _receive,
    "HcclAllReduce": _all_reduce,
    "HcclReduce": _reduce,
    "HcclReduceScatter": _reduce_scatter,
    "HcclReduceScatterV": _reduce_scatter_uneven,
    "HcclBroadcast": _broadcast,
    "HcclScatter": _scatter,
    "HcclAllGather": _all_gather,
    "HcclAllGatherV": _all_gather_uneven,
    "HcclAlltoAll": _all_to_all,
    "HcclAlltoAllV": _all_to_all_uneven,
}
