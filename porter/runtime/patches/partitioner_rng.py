"""When the partitioner replays a random op of a checkpoint in the backward pass, it takes every
device but CUDA for the CPU.
"""

import sys

from porter.runtime.patches._function_strings import has_string, npu_word, replace_strings

AFTER = "torch._functorch.partitioners"
SCRIPT = """
import torch
import torch_npu
from torch.utils.checkpoint import checkpoint


def scaled(x):
    return checkpoint(lambda x: x * torch.rand_like(x), x, use_reentrant=False)


x = torch.ones(8, device="npu", requires_grad=True)
drawn = torch.compile(scaled, fullgraph=True, backend="aot_eager")(x)
drawn.sum().backward()
assert x.grad.tolist() == drawn.tolist(), "the backward pass drew other numbers"
"""


def probe() -> str | None:
    if has_string(sys.modules[AFTER].functionalize_rng_ops, "cuda"):
        return 'functionalize_rng_ops compares the device type with "cuda"'
    return None


def fix() -> None:
    replace_strings(sys.modules[AFTER].functionalize_rng_ops, {"cuda": npu_word(__name__)})
