"""run_and_save_rng_state saves the state of the current NPU, not of the operand's, and under
make_fx raises "Backend not supported for npu". torch_npu's patch of it raises when applied twice.
"""

from typing import Any
from unittest import mock

import torch
from torch._C import DispatchKey
from torch._prims.rng_prims import run_and_save_rng_state
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental import proxy_tensor
from torch.utils._pytree import tree_map

from porter.runtime.patches._rng import mark_fixed, probe_result, route

AFTER = "torch_npu"
SCRIPT = """
import torch
import torch_npu
from torch._prims.rng_prims import run_and_save_rng_state
from torch.fx.experimental.proxy_tensor import make_fx

rand_like = torch.ops.aten.rand_like.default
make_fx(lambda x: run_and_save_rng_state(rand_like, x))(torch.empty(5, device="npu"))
"""


def probe() -> str | None:
    seen = []
    with mock.patch.object(torch.npu, "get_rng_state") as get_state:
        try:
            run_and_save_rng_state(lambda device: None, device="npu:1")
        except AssertionError as error:
            return f"it raises: {error}"
    if get_state.call_args == mock.call():
        seen.append("for an op on npu:1 it calls torch.npu.get_rng_state() with no device")
    return probe_result(run_and_save_rng_state, seen)


def fix() -> None:
    for key in (DispatchKey.PrivateUse1, DispatchKey.BackendSelect):
        route(run_and_save_rng_state, key, 1, _eager)
    route(run_and_save_rng_state, FakeTensorMode, 2, _fake)
    route(run_and_save_rng_state, proxy_tensor.ProxyTorchDispatchMode, 2, _traced)
    mark_fixed(run_and_save_rng_state)


def _eager(npu: Any, op: Any, /, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
    return torch.npu.get_rng_state(npu), op(*args, **kwargs)


def _fake(npu: Any, mode: Any, op: Any, /, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
    state = mode.from_tensor(torch.npu.get_rng_state(npu), static_shapes=True)
    with mode:
        return state, op(*args, **kwargs)


def _traced(npu: Any, mode: Any, /, *args: Any, **kwargs: Any) -> Any:
    with proxy_tensor.disable_proxy_modes_tracing():
        result = run_and_save_rng_state(*args, **kwargs)
    proxies = tree_map(mode.tracer.unwrap_proxy, (args, kwargs))
    node = mode.tracer.create_proxy("call_function", run_and_save_rng_state, *proxies)
    return proxy_tensor.track_tensor_tree(result, node, constant=None, tracer=mode.tracer)
