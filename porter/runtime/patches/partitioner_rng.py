"""When the partitioner replays a random op of a checkpoint in the backward pass, it takes every
device but CUDA for the CPU.
"""

import sys

from porter.runtime.patches._function_strings import has_string, replace_strings

AFTER = "torch._functorch.partitioners"


def probe() -> str | None:
    if has_string(sys.modules[AFTER].functionalize_rng_ops, "cuda"):
        return 'functionalize_rng_ops compares the device type with "cuda"'
    return None


def fix() -> None:
    replace_strings(sys.modules[AFTER].functionalize_rng_ops, {"cuda": "npu"})
