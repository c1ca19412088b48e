"""Inductor asserts that a generator is CUDA's when it lowers graphsafe_run_with_rng_state, so with
the default settings it cannot compile a random op inside a checkpoint on the NPU.
"""

import sys

from porter.runtime.patches import TRANSFER
from porter.runtime.patches._respell import mentions, respell

AFTER = TRANSFER  # it imports inductor, and forwards torch.cuda.default_generators


def probe() -> str | None:
    if mentions(sys.modules["torch._inductor.ir"].ExternKernel.process_kernel, "cuda"):
        return 'ExternKernel.process_kernel compares the device type with "cuda"'
    return None


def fix() -> None:
    respell(sys.modules["torch._inductor.ir"].ExternKernel.process_kernel.__func__, {"cuda": "npu"})
