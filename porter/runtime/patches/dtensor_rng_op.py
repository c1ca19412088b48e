"""run_dtensor_rng_op raises on any device but CUDA, and DTensor uses it for CUDA only, so compiled
random ops on a sharded NPU tensor lose each rank's offset into the generator.
"""

from typing import Any

import torch
from torch._C import DispatchKey

from porter import torch_compat
from porter.runtime.patches import NotNeeded
from porter.runtime.patches._function_strings import npu_word, replace_strings
from porter.runtime.patches._rng import Kernel, route

AFTER = "torch.distributed.tensor"
SCRIPT = """
import torch
import torch_npu
import torch.distributed.tensor
from torch._prims.rng_prims import run_dtensor_rng_op

run_dtensor_rng_op(0, 8, torch.ops.aten.rand_like.default, torch.empty(6, device="npu"))
"""

run_dtensor_rng_op = torch_compat.find("rng op of DTensor")


def probe() -> str | None:
    if run_dtensor_rng_op is None:
        raise NotNeeded("this torch has no run_dtensor_rng_op")
    if run_dtensor_rng_op.has_kernel_for_dispatch_key(DispatchKey.PrivateUse1):
        return None
    return "run_dtensor_rng_op has no PrivateUse1 kernel"


def fix() -> None:
    from torch.distributed.tensor._dispatch import OpDispatcher

    for key in (DispatchKey.PrivateUse1, DispatchKey.BackendSelect):
        route(run_dtensor_rng_op, key, 3, _run)
    replace_strings(
        OpDispatcher._dispatch_get_local_results_slow_path, {"cuda": npu_word(__name__)}
    )


def _run(
    device: torch.device, start: int, end: int, op: Kernel, /, *args: Any, **kwargs: Any
) -> Any:
    """Run `op` at `start` past the generator's offset, and leave the generator at `end` past it."""
    state = torch.npu.get_rng_state(device)

    def move(distance: int) -> None:
        moved = state.clone()
        moved.view(torch.int64)[1] += distance  # the state is a seed and an offset
        torch.npu.set_rng_state(moved, device)

    move(start)
    try:
        return op(*args, **kwargs)
    finally:
        move(end)
