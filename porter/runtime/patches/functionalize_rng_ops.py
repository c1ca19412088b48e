"""With torch._functorch.config.functionalize_rng_ops, AOTAutograd refuses random ops on the NPU,
reads the offset from torch.cuda, and does not trace torch.npu.get_rng_state or set_rng_state.
"""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any
from unittest import mock

import torch

from porter import torch_compat
from porter.runtime.patch_use import note_use
from porter.runtime.patches import TRANSFER

AFTER = TRANSFER
SCRIPT = """
import torch
import torch_npu
from functorch.compile import aot_function, nop

with torch._functorch.config.patch(functionalize_rng_ops=True):
    aot_function(lambda x: torch.rand_like(x), nop)(torch.empty(5, device="npu"))
"""


def probe() -> str | None:
    from torch._decomp.decompositions_for_rng import PhiloxStateTracker, rand, rng_decompositions

    with mock.patch.object(PhiloxStateTracker, "get_state_as_tuple", side_effect=StopIteration):
        try:
            rand((1,), device=torch.device("npu"))
        except RuntimeError as error:
            return f"the decomposition of torch.rand raises: {str(error).partition('. ')[0]}"
        except StopIteration:
            pass  # it has accepted the device
    if torch.ops.aten.native_dropout_backward.default not in rng_decompositions:
        return "dropout is decomposed to a bool mask, and its backward still takes a packed one"
    return None


def fix() -> None:
    from torch._decomp import decompositions_for_rng as decompositions
    from torch._decomp.decompositions import native_dropout_backward
    from torch._functorch import aot_autograd

    refuse = decompositions.throw_on_non_cuda
    decompositions.throw_on_non_cuda = lambda device: (
        note_use(__name__) if device.type == "npu" else refuse(device)
    )

    # The decomposed dropout makes a bool mask, and the NPU's backward kernel takes a packed one.
    # Not from torch's table, where some releases of torch_npu put one that ignores the mask.
    backward = torch.ops.aten.native_dropout_backward.default
    decompositions.rng_decompositions[backward] = native_dropout_backward

    # All that CUDARngStateHelper calls and transfer_to_npu does not forward. They are not the
    # same objects, or dynamo's rules for CUDA's functions would apply to torch_npu's.
    torch.cuda._get_rng_state_offset = partial(torch.npu._get_rng_state_offset)
    torch.cuda._set_rng_state_offset = partial(torch.npu._set_rng_state_offset)

    wrappers = torch_compat.find("graph wrappers")
    create = wrappers.create_functionalized_rng_ops_wrapper
    wrappers.create_functionalized_rng_ops_wrapper = _with_cudas_state_functions(create)
    analyse = aot_autograd.run_functionalized_fw_and_collect_metadata
    aot_autograd.run_functionalized_fw_and_collect_metadata = _with_cudas_state_functions(analyse)


def _with_cudas_state_functions(transform: Callable[..., Any]) -> Callable[..., Any]:
    """While torch traces a function, it swaps torch.cuda's pair for stand-ins. Use those."""

    @wraps(transform)
    def transform_for_npu(function: Any, *args: Any, **kwargs: Any) -> Any:
        @wraps(function)
        def traced(*inputs: Any) -> Any:
            if torch._functorch.config.functionalize_rng_ops:
                note_use(__name__)
            get_state, set_state = torch.cuda.get_rng_state, torch.cuda.set_rng_state
            with mock.patch.multiple(torch.npu, get_rng_state=get_state, set_rng_state=set_state):
                return function(*inputs)

        return transform(traced, *args, **kwargs)

    return transform_for_npu
