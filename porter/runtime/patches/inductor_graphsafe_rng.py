"""Inductor asserts that a generator is CUDA's when it lowers graphsafe_run_with_rng_state, so with
the default settings it cannot compile a random op inside a checkpoint on the NPU. In some releases
the partitioner also takes every device but CUDA for the CPU when it replays such an op.
"""

from typing import Any

from porter.runtime.patches import TRANSFER
from porter.runtime.patches._function_strings import has_string, replace_strings

AFTER = TRANSFER  # it imports inductor, and forwards torch.cuda.default_generators


def probe() -> str | None:
    names = [function.__qualname__ for function in _only_for_cuda()]
    return f'the device type is compared with "cuda" in {" and ".join(names)}' if names else None


def fix() -> None:
    for function in _only_for_cuda():
        replace_strings(function, {"cuda": "npu"})


def _only_for_cuda() -> list[Any]:
    from torch._functorch.partitioners import functionalize_rng_ops
    from torch._inductor.ir import ExternKernel

    functions = (ExternKernel.process_kernel.__func__, functionalize_rng_ops)
    return [function for function in functions if has_string(function, "cuda")]
