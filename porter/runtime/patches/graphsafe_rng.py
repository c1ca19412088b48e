"""graphsafe_run_with_rng_state has no NPU kernel until something imports torch._dynamo."""

from torch._C import DispatchKey
from torch._prims.rng_prims import graphsafe_run_with_rng_state

AFTER = "torch_npu"


def probe() -> str | None:
    if DispatchKey.PrivateUse1 not in graphsafe_run_with_rng_state.py_kernels:
        return "after `import torch_npu` it has no PrivateUse1 kernel"
    return None


def fix() -> None:
    from torch._functorch._aot_autograd.utils import register_graphsafe_rng_device_type

    register_graphsafe_rng_device_type("npu")
