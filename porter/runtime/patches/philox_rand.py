"""torch_npu's rngprims.philox_rand sets its seed and offset on torch.cuda, so it ignores them, or
under transfer_to_npu raises when they live on the NPU. It returns the element count as the offset,
which cannot be fed back. Registering it anew drops its nondeterministic_seeded tag and changes it
for the CPU too.
"""

import gc
from typing import Any
from unittest import mock

import torch

# Some releases import it late, and it would then undo the fix.
import torch_npu.utils._inductor  # noqa: F401
from torch._library.custom_ops import OPDEFS
from torch._prims import rng_prims

from porter.runtime.patch_use import note_use

AFTER = "torch_npu"
SCRIPT = """
import torch
import torch_npu


def draw(seed):
    seed, offset, npu = torch.tensor(seed), torch.tensor(0), torch.device("npu")
    values, offset = torch.ops.rngprims.philox_rand([5], seed, offset, None, npu, torch.float32)
    return values.tolist(), int(offset)


assert draw(1)[0] != draw(2)[0], "two seeds give the same numbers"
assert draw(1)[1] % 4 == 0, "the offset is not a multiple of 4"
"""
NAME = "rngprims::philox_rand"


def probe() -> str | None:
    op, kernel = torch.ops.rngprims.philox_rand.default, OPDEFS[NAME]._init_fn
    if kernel.__module__ == rng_prims.__name__:
        return "philox_rand is torch's own, which refuses every device but CUDA"
    seen = []
    if torch.Tag.nondeterministic_seeded not in op.tags:
        seen.append("it has no nondeterministic_seeded tag")
    # One kernel serves every device, so the CPU shows its faults.
    zero = torch.tensor(0, device="cpu")
    with mock.patch.object(torch.cuda, "set_rng_state") as set_on_cuda:
        try:
            _, offset = kernel((3,), zero, zero, None, zero.device, torch.float32)
        except RuntimeError:
            pass
        else:
            seen.append(f"it accepts the CPU, and returns offset {offset} for 3 elements")
    if set_on_cuda.called:
        seen.append("it calls torch.cuda.set_rng_state")
    return "; ".join(seen) or None


def fix() -> None:
    # Registering the op again would break what refers to it, such as inductor's lowerings.
    definition = OPDEFS[NAME]
    definition._init_fn = definition.register_kernel(None, _philox_rand)
    if hasattr(torch.ops.rngprims.philox_rand, "impl_aten"):
        gc.collect()  # the op object, and its tag, go when the registration before it is collected
    op = torch.ops.rngprims.philox_rand.default
    op._tags = list({*op.tags, torch.Tag.nondeterministic_seeded})


def _philox_rand(
    size: Any, seed: Any, offset: Any, stride: Any, device: Any = None, dtype: Any = None
) -> tuple[Any, Any]:
    note_use(__name__)
    if stride is not None:
        raise AssertionError(f"stride must be None, got {stride}")
    device = device or seed.device
    if device.type != "npu":
        rng_prims.throw_on_non_cuda(device)
    generator = torch._C.Generator(device)
    generator.manual_seed(int(seed))
    start = int(offset)
    generator.set_offset(start)
    values = torch.rand(size, generator=generator, device=device, dtype=dtype)
    # Each kernel decides how far it moves the offset, so ask the generator.
    return values, torch.tensor(generator.get_offset() - start, device="cpu")
