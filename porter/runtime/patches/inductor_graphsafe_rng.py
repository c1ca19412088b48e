"""Inductor asserts that a generator is CUDA's when it lowers graphsafe_run_with_rng_state, so with
the default settings it cannot compile a random op inside a checkpoint on the NPU.
"""

from typing import Any

from porter.runtime.patches._function_strings import has_string, replace_strings

AFTER = "torch_npu._inductor"  # in some releases, this import brings torch_npu's own fix


def probe() -> str | None:
    function = _process_kernel()
    # torch_npu's wrapper passes the generator off as CUDA's, so it needs the assertion as it is.
    if function.__module__.startswith("torch.") and has_string(function, "cuda"):
        return 'ExternKernel.process_kernel compares the device type with "cuda"'
    return None


def fix() -> None:
    replace_strings(_process_kernel(), {"cuda": "npu"})


def _process_kernel() -> Any:
    from torch._inductor.ir import ExternKernel

    return ExternKernel.process_kernel.__func__
