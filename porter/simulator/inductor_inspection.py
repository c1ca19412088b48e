"""Notes when a test looks at what inductor generated for the NPU, which here is the CPU's code.

If such a test then fails, the failure says nothing about the port or torch_npu.
"""

import functools
import sys
from types import ModuleType
from typing import Any

from torch._inductor import metrics
from torch._inductor.graph import GraphLowering

from porter.results import notes
from porter.simulator import inductor, limits

_ran_on_npu = False


@functools.cache
def install() -> None:
    reset = metrics.reset

    def reset_all() -> None:
        global _ran_on_npu
        _ran_on_npu = False
        reset()

    metrics.reset = reset_all
    metrics.__class__ = _Metrics


def on_use() -> None:
    """Code for the NPU is being generated, or is being run, perhaps from the cache."""
    global _ran_on_npu
    _ran_on_npu = True
    notes.write(notes.OTHER_COMPILER, inductor.why_fallback() or "")
    if GraphLowering.save_output_code is not None:  # run_and_get_code and its like set it
        limits.note(limits.GENERATED_CODE)


class _Metrics(ModuleType):
    """Inductor's counts of kernels, fusions and bytes, which tests compare with a GPU's."""

    def __getattribute__(self, name: str) -> Any:
        value = super().__getattribute__(name)
        if _ran_on_npu and isinstance(value, int):
            reader = sys._getframe(1).f_globals.get("__name__", "")
            if not reader.startswith("torch."):
                limits.note(limits.GENERATED_CODE)
        return value
