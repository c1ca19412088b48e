"""Checks after each test that the device still works."""

import contextlib
import functools
import itertools
import sys
from typing import Any

from porter.runtime.activity import used_devices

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
GRAPHS = "torch_npu.npu.graphs"
_probes = itertools.count()
_open_captures: dict[Any, Any] = {}  # graph: stream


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


def is_fatal(text: str) -> bool:
    """The simulator's predicted refusals quote such words too, but leave the device working."""
    return any(words in text for words in FATAL_ERRORS) and "Predicted by porter" not in text


def probe(devices: list[int] | None = None) -> str | None:
    """What is wrong with these devices, if anything is. By default, they are those in use."""
    if not (devices := devices or used_devices()):
        return None
    import torch
    from torch.utils._python_dispatch import _disable_current_modes

    # A poisoned queue drops its work, and the memory may still hold the last probe's answer.
    factor = 2 + next(_probes) % 1000
    step = "the check"
    try:
        with torch._C.DisableTorchFunction(), _disable_current_modes():
            for device in devices:
                step = "waiting for the device"
                torch.npu.synchronize(device)  # work on any stream may fail after its test ends
                step = "a tiny sum"
                ones = torch.ones(4, dtype=torch.float32, device=f"npu:{device}")
                total = (ones * factor).sum().item()
                if total != 4 * factor:
                    return f"a sum that should be {4 * factor} gave {total}"
    except Exception as error:
        return f"{step} raised {type(error).__name__}: {error}"
    return None
