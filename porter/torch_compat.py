"""What differs between the releases of torch and torch_npu, for the runtime patches and simulator.

Everything here is found by looking at the installed package, never by comparing versions. The
comments name the releases only so that a line can be deleted together with its last release.
"""

import inspect
import pkgutil
from collections.abc import Callable
from typing import Any

_DISTRIBUTED = "torch.testing._internal.common_distributed"
_AOT = "torch._functorch._aot_autograd"
_WRAPPER = "torch._inductor.codegen.wrapper:PythonWrapperCodegen"

# The places where each thing has been, newest first. Some releases have it in none of them.
PLACES = {
    "rng op of DTensor": ["torch._prims.rng_prims:run_dtensor_rng_op"],  # from 2.12
    "kernel getter": ["torch.library:get_kernel"],  # from 2.9
    "graphsafe registry": [f"{_AOT}.utils:register_graphsafe_rng_device_type"],  # from 2.13
    "graph wrappers": [
        f"{_AOT}.graph_capture_wrappers",
        f"{_AOT}.traced_function_transforms",  # up to 2.8
    ],
    "kernel call writer": [
        f"{_WRAPPER}._generate_kernel_call_helper",
        f"{_WRAPPER}.generate_kernel_call",  # 2.7
    ],
    "continuous test base": [
        f"{_DISTRIBUTED}:MultiProcContinuousTest",
        f"{_DISTRIBUTED}:MultiProcContinousTest",  # up to 2.8
    ],
    # Before 2.12, the base stops reading its ranks' results at the first skip.
    "reader of every rank": [f"{_DISTRIBUTED}:retrieve_result_from_completion_queue"],
}


def find(thing: str) -> Any:
    """A thing of PLACES, or None if the installed release lacks it."""
    for place in PLACES[thing]:
        try:
            return pkgutil.resolve_name(place)
        except AttributeError:  # also for a missing module, whose package is there
            continue
    return None


def replace_existing(owner: object, **values: object) -> None:
    """Set the attributes that `owner` has in this release, and add no others."""
    for name, value in values.items():
        if hasattr(owner, name):
            setattr(owner, name, value)


def call_with_known(function: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
    """Call `function`, leaving out the keywords that it does not take in this release."""
    known = inspect.signature(function).parameters
    return function(*args, **{name: value for name, value in keywords.items() if name in known})
