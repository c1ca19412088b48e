"""run_with_rng_state sets the state of the current NPU, not of the operand's, and rejects a state
that lives on the NPU. torch_npu's patch of it raises when applied twice.
"""

from typing import Any
from unittest import mock

import torch
from torch._C import DispatchKey
from torch._prims.rng_prims import run_with_rng_state

from porter.runtime.patches._rng import mark_fixed, probe_result, route

AFTER = "torch_npu"
SCRIPT = """
import torch
import torch_npu
from torch._prims.rng_prims import run_with_rng_state

x = torch.empty(5, device="npu")
run_with_rng_state(torch.npu.get_rng_state().npu(), torch.ops.aten.rand_like.default, x)
"""


def probe() -> str | None:
    seen = []
    state = mock.Mock(spec=["cpu"])
    with mock.patch.multiple(torch.npu, get_rng_state=mock.DEFAULT, set_rng_state=mock.DEFAULT):
        try:
            run_with_rng_state(state, lambda device: None, device="npu:1")
        except AssertionError as error:
            return f"it raises: {error}"
        calls = torch.npu.set_rng_state.call_args_list
    if any(len(call.args) + len(call.kwargs) == 1 for call in calls):
        seen.append("for an op on npu:1 it calls torch.npu.set_rng_state(state) with no device")
    if any(call.args[:1] == (state,) for call in calls):
        seen.append("it does not move the state to the CPU")
    return probe_result(run_with_rng_state, seen)


def fix() -> None:
    for key in (DispatchKey.PrivateUse1, DispatchKey.BackendSelect):
        route(run_with_rng_state, key, 2, _eager)
    mark_fixed(run_with_rng_state)


def _eager(npu: Any, state: Any, op: Any, /, *args: Any, **kwargs: Any) -> Any:
    before = torch.npu.get_rng_state(npu)
    try:
        torch.npu.set_rng_state(state.cpu(), npu)
        return op(*args, **kwargs)
    finally:
        torch.npu.set_rng_state(before, npu)
