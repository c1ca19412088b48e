"""Whether a test touched the device, and whether the device still works.

Only torch_npu's public interface is used, so hardware and the simulator are judged alike.
"""

import contextlib
import functools
import itertools
import sys
from typing import Any

from porter.runtime import layer

# What torch_npu's task queue (NPUQueue.cpp) and CANN say when a device will do no more work.
FATAL_ERRORS = (
    "The process exits for this inner error",
    "UCE ERROR",
    "HBM MULTI BIT ECC ERROR",
    "SUSPECT MEM ERROR",
    "HCCS LINK ERROR",
    "HCCL OP RETRY FAILED",
    "SUSPECT REMOTE ERROR",
    "EZ9999",
    "EE9999",
)
STREAMS = "torch_npu.npu.streams"
GRAPHS = "torch_npu.npu.graphs"
_GENERATED = "/generated/test/"
_RELAYS = ("torch_npu", "porter.")
_probes = itertools.count()
_handles = 0
_open_captures: dict[Any, Any] = {}  # graph: stream


def _npu() -> Any:
    """torch.npu, if this process has initialised the device. Looking must not initialise it."""
    npu = getattr(sys.modules.get("torch"), "npu", None) if layer.started() else None
    return npu if npu is not None and npu.is_initialized() else None


def reading() -> dict[int | str, int]:
    """Counters that move when a test allocates on a card, or takes a stream or an event."""
    counters: dict[int | str, int] = {"handles": _handles}
    if npu := _npu():
        for card in range(npu.device_count()):
            try:
                counters[card] = npu.memory_stats_as_nested_dict(card)["allocation"]["all"][
                    "allocated"
                ]
            except Exception:  # a card that was never used, or a test's mock
                continue
    return {name: count for name, count in counters.items() if count}


def count_handles() -> None:
    """Streams and events allocate nothing, so count those that ported code itself asks for."""
    streams = sys.modules[STREAMS]

    def counted(new: Any) -> Any:
        @functools.wraps(new)
        def __new__(*arguments: Any, **keywords: Any) -> Any:
            global _handles
            frame = sys._getframe(1)
            while frame.f_back and frame.f_globals.get("__name__", "").startswith(_RELAYS):
                frame = frame.f_back
            _handles += _GENERATED in frame.f_code.co_filename
            return new(*arguments, **keywords)

        return staticmethod(__new__)

    for kind in (streams.Stream, streams.Event):
        kind.__new__ = counted(kind.__new__)


def track_captures() -> None:
    """A test that fails while it captures a graph leaves the stream refusing all other work."""
    kind = sys.modules[GRAPHS].NPUGraph
    begin, end = kind.capture_begin, kind.capture_end

    @functools.wraps(begin)
    def capture_begin(graph: Any, *arguments: Any, **keywords: Any) -> None:
        begin(graph, *arguments, **keywords)
        _open_captures[graph] = sys.modules["torch"].npu.current_stream()

    @functools.wraps(end)
    def capture_end(graph: Any) -> None:
        _open_captures.pop(graph, None)
        end(graph)

    kind.capture_begin, kind.capture_end = capture_begin, capture_end


def end_captures() -> None:
    """If this does not help, the probe says so."""
    for graph, stream in list(_open_captures.items()):
        with contextlib.suppress(RuntimeError), sys.modules["torch"].npu.stream(stream):
            graph.capture_end()
    _open_captures.clear()


def fatal_error(text: str) -> str | None:
    return next((words for words in FATAL_ERRORS if words in text), None)


def probe(cards: list[int]) -> str | None:
    """What is wrong with a tiny sum on the current card and on these, if anything is."""
    if (npu := _npu()) is None:
        return None
    import torch
    from torch.utils._python_dispatch import _disable_current_modes

    # A poisoned queue drops its work, and the memory may still hold the last probe's answer.
    factor = 2 + next(_probes) % 1000
    try:
        with torch._C.DisableTorchFunction(), _disable_current_modes():
            for card in {npu.current_device(), *cards}:
                ones = torch.ones(4, dtype=torch.float32, device=f"npu:{card}")
                total = (ones * factor).sum().item()
                if total != 4 * factor:
                    return f"a sum that should be {4 * factor} gave {total}"
    except Exception as error:
        return f"a tiny sum raised {type(error).__name__}: {error}"
    return None
