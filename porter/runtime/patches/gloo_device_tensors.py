"""gloo takes CUDA tensors by copying them through the host, but it has no backend for NPU tensors.
A test that uses gloo only to carry its tensors fails with "No backend type associated with device
type npu".
"""

import functools
import os
import sys
import unittest
from typing import Any

import torch
import torch.distributed as dist
from torch.utils._pytree import tree_leaves, tree_map_only

from porter.hidden_frames import hidden_from_dynamo
from porter.runtime.patch_use import note_use

AFTER = "torch_npu"
SCRIPT = """
import torch
import torch.distributed as dist
import torch_npu

dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
try:
    dist.all_reduce(torch.ones(2, device="npu"))
finally:
    dist.destroy_process_group()
"""

# The collectives in which gloo takes CUDA tensors.
_COLLECTIVES = (
    "allreduce_", "broadcast_", "reduce_", "allgather_", "_allgather_base_",
    "allgather_into_tensor_coalesced_", "gather_", "scatter_", "reduce_scatter_",
    "_reduce_scatter_base_", "reduce_scatter_tensor_coalesced_", "alltoall_base_",
)  # fmt: skip
_KEY = torch._C.DispatchKey.BackendSelect  # the last one before a device's own kernel


def probe() -> str | None:
    if "npu" in dist.Backend.backend_capability["gloo"] or _is_fixed():
        return None
    return f"gloo's devices are {dist.Backend.backend_capability['gloo']}"


def _is_fixed() -> bool:
    return hasattr(dist.ProcessGroup._register_backend, "__wrapped__")


def fix() -> None:
    register = dist.ProcessGroup._register_backend

    # A process that does not have both a gloo group and a device keeps torch's own kernels.
    @functools.wraps(register)
    def register_and_watch(group: Any, device: Any, kind: Any, *others: Any) -> None:
        register(group, device, kind, *others)
        if kind == dist.ProcessGroup.BackendType.GLOO and torch.device(device).type == "cuda":
            torch.npu._lazy_call(_take_over_collectives)

    dist.ProcessGroup._register_backend = register_and_watch


@functools.cache  # a library takes its kernels with it when it is collected
def _take_over_collectives() -> torch.library.Library:
    library = torch.library.Library("c10d", "IMPL")
    for name in _COLLECTIVES:
        kernel = functools.partial(_collective, getattr(torch.ops.c10d, name).default)
        library.impl(name, hidden_from_dynamo(kernel), _KEY.name, with_keyset=True)
    return library


def _collective(op: Any, keys: Any, *arguments: Any, **keywords: Any) -> Any:
    boxed = next(each for each in arguments if isinstance(each, torch.ScriptObject))
    if keys.has(torch._C.DispatchKey.PrivateUse1) and _has_only_gloo(
        dist.ProcessGroup.unbox(boxed)
    ):
        return _through_the_host(op, arguments, keywords)
    return op.redispatch(keys.remove(_KEY), *arguments, **keywords)


def _has_only_gloo(group: Any) -> bool:
    return {device.type for device in group._device_types} == {"cpu", "cuda"}


def _through_the_host(op: Any, arguments: Any, keywords: Any) -> Any:
    test = os.environ.get("PYTEST_CURRENT_TEST", os.path.basename(sys.argv[0]))
    if "gloo" in test.partition("[")[0].lower():  # a pass would show only that these copies work
        raise unittest.SkipTest("torch_npu lacks gloo for NPU tensors")
    note_use(__name__)
    with torch.no_grad():
        copies = tree_map_only(torch.Tensor, lambda tensor: tensor.detach().cpu(), arguments)
        result = op(*copies, **keywords)
        outputs, work = result if isinstance(result, tuple) else (None, result)
        dist.Work.unbox(work).wait()
        # Each of these ops writes to its first argument, though the schemas do not say so.
        for tensor, copy in zip(tree_leaves(arguments[0]), tree_leaves(copies[0]), strict=True):
            tensor.data.copy_(copy)
    future: Any = torch.futures.Future()
    future.set_result(tree_leaves(arguments[0]))
    done = torch._C._distributed_c10d._create_work_from_future(future).boxed()
    return done if outputs is None else (arguments[0], done)
