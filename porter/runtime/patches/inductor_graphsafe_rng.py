"""Inductor asserts that a generator is CUDA's when it lowers graphsafe_run_with_rng_state, so with
the default settings it cannot compile a random op inside a checkpoint on the NPU.
"""

from typing import Any

from porter.runtime.patches._function_strings import has_string, npu_word, replace_strings

AFTER = "torch_npu._inductor"  # in some releases, this import brings torch_npu's own fix
SCRIPT = """
import torch
import torch_npu
from torch.utils.checkpoint import checkpoint


def scaled(x):
    return checkpoint(lambda x: x * torch.empty_like(x).uniform_(), x, use_reentrant=False)


x = torch.ones(8, device="npu", requires_grad=True)
drawn = torch.compile(scaled, fullgraph=True)(x)
drawn.sum().backward()
assert x.grad.tolist() == drawn.tolist(), "the backward pass drew other numbers"
"""


def probe() -> str | None:
    function = _process_kernel()
    # torch_npu's wrapper passes the generator off as CUDA's, so it needs the assertion as it is.
    if function.__module__.startswith("torch.") and has_string(function, "cuda"):
        return 'ExternKernel.process_kernel compares the device type with "cuda"'
    return None


def fix() -> None:
    replace_strings(_process_kernel(), {"cuda": npu_word(__name__)})


def _process_kernel() -> Any:
    from torch._inductor.ir import ExternKernel

    return ExternKernel.process_kernel.__func__
