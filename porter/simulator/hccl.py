"""Connects the stand-in libhccl, which torch_npu's own process group calls, to hccl_calls."""

import atexit
import ctypes
from typing import Any

from porter.hidden_frames import hidden_from_dynamo
from porter.simulator.build import COLLECTIVES

_Handler = ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.c_char_p, ctypes.POINTER(ctypes.c_uint64), ctypes.c_size_t
)


@_Handler
@hidden_from_dynamo
def _handle(name: bytes, arguments: Any, count: int) -> int:
    from porter.simulator import hccl_calls

    return hccl_calls.run(name.decode(), arguments[:count])


def install() -> None:
    for library in COLLECTIVES:  # already open, so the loader knows them by name
        bind = ctypes.CDLL(library).porter_bind_hccl
        bind(_handle)
        atexit.register(bind, None)  # torch_npu's destructors run after the interpreter has gone
