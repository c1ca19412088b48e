"""Tells whether a process has used the device, and has child processes report that to the runner.

Only torch_npu's public interface is used, so hardware and the simulator are judged alike.
"""

import atexit
import functools
import os
import sys
import traceback
from typing import Any

from porter.hidden_frames import hidden_from_dynamo
from porter.results import notes
from porter.runtime import cpu_fallback

STREAMS = "torch_npu.npu.streams"
_RELAYS = ("torch_npu", "porter.")
_handles = 0
_used: set[int] = set()


def initialised_npu() -> Any:
    """torch.npu, if this process has initialised the device. Looking does not initialise it."""
    npu = sys.modules.get("torch_npu.npu")
    return npu if hasattr(npu, "is_initialized") and npu.is_initialized() else None  # type: ignore[union-attr]


def reading() -> dict[int | str, int]:
    """Counters that move when a test allocates on a device, or takes a stream or an event."""
    counters: dict[int | str, int] = {"handles": _handles}
    if npu := initialised_npu():
        for device in range(npu.device_count()):
            try:
                statistics = npu.memory_stats_as_nested_dict(device)
                counters[device] = statistics["allocation"]["all"]["allocated"]
                if statistics["segment"]["all"]["current"] or counters[device]:
                    _used.add(device)
            except Exception:  # a device that was never used, or a test's mock
                continue
    return {name: count for name, count in counters.items() if count}


def used_devices() -> list[int]:
    """Those on which this process has had memory. Asking opens no device."""
    reading()
    return sorted(_used) if initialised_npu() else []


def count_handles(test_folder: str) -> None:
    """Streams and events allocate nothing, so count those that code in this folder asks for."""
    streams = sys.modules[STREAMS]

    def counted(new: Any) -> Any:
        @hidden_from_dynamo
        @functools.wraps(new)
        def __new__(*arguments: Any, **keywords: Any) -> Any:
            global _handles
            frame = sys._getframe(1)
            while frame.f_back and frame.f_globals.get("__name__", "").startswith(_RELAYS):
                frame = frame.f_back
            _handles += frame.f_code.co_filename.startswith(test_folder)
            return new(*arguments, **keywords)

        return staticmethod(__new__)

    for kind in (streams.Stream, streams.Event):
        kind.__new__ = counted(kind.__new__)


def report_to_runner() -> None:
    """Call this in a child of a test, once torch_npu is imported."""
    from multiprocessing.connection import Connection

    cpu_fallback.watch()
    pid, last = os.getpid(), reading()

    def report() -> None:
        nonlocal last
        if os.getpid() == pid:
            before, last = last, reading()
            if last != before:
                notes.write(notes.TOUCHED)

    def report_at_exit() -> None:
        report()
        if (error := getattr(sys, "last_value", None)) is not None:
            notes.write(notes.DIED, "".join(traceback.format_exception_only(error))[:4000])

    # A child that serves many tests, or is killed in the end, answers through a pipe or queue.
    send = Connection._send_bytes  # type: ignore[attr-defined]

    def report_and_send(connection: object, data: bytes) -> None:
        report()
        send(connection, data)

    Connection._send_bytes = report_and_send  # type: ignore[attr-defined]
    atexit.register(report_at_exit)
