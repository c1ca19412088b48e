"""graphsafe_run_with_rng_state has no NPU kernel. Newer releases of torch_npu add one, but only
when something imports torch._dynamo.
"""

from typing import Any

import torch
from torch._C import DispatchKey
from torch._prims.rng_prims import graphsafe_run_with_rng_state

from porter import torch_compat
from porter.runtime.patches._rng import Kernel, route

AFTER = "torch_npu"
SCRIPT = """
import torch
import torch_npu
from torch._prims.rng_prims import graphsafe_run_with_rng_state

x = torch.empty(4, device="npu")
generator = torch.npu.default_generators[0].clone_state()
graphsafe_run_with_rng_state(torch.ops.aten.rand_like.default, x, rng_state=generator)
"""


def probe() -> str | None:
    if DispatchKey.PrivateUse1 not in graphsafe_run_with_rng_state.py_kernels:
        return "after `import torch_npu` it has no PrivateUse1 kernel"
    return None


def fix() -> None:
    if register := torch_compat.find("graphsafe registry"):
        register("npu")
        return
    for key in (DispatchKey.PrivateUse1, DispatchKey.BackendSelect):
        route(graphsafe_run_with_rng_state, key, 1, _run)


def _run(_: torch.device, op: Kernel, /, *args: Any, rng_state: Any, **kwargs: Any) -> Any:
    """Run `op` with the default generator's state replaced by that of the generator `rng_state`."""
    default = torch.npu.default_generators[rng_state.device.index]
    before = default.graphsafe_get_state()
    default.graphsafe_set_state(rng_state)
    try:
        return op(*args, **kwargs)
    finally:
        default.graphsafe_set_state(before)
