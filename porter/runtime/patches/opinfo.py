"""An OpInfo gives the NPU the CPU's dtypes and tolerances, and skips the ops that are marked
onlyCUDA, so a ported test covers other cases than the CUDA test did.

The NPU gets CUDA's dtypes and tolerances. It gets none of CUDA's skips and expected failures, which
record CUDA's bugs: what fails on an NPU belongs in the known failures, with a reason.
"""

import sys
from collections.abc import Callable
from functools import wraps
from typing import Any

import torch

AFTER = "torch.testing._internal.opinfo.core"


def probe() -> str | None:
    info = sys.modules[AFTER].OpInfo(
        "abs", dtypes=_only(torch.int8), dtypesIfCUDA=_only(torch.half)
    )
    dtypes = info.supported_dtypes("npu")
    return None if dtypes == {torch.half} else f"dtypesIfCUDA=float16 gives {dtypes} on the NPU"


def _only(dtype: Any) -> Any:
    return sys.modules["torch.testing._internal.common_dtype"]._dispatch_dtypes((dtype,))


def fix() -> None:
    from torch.testing._internal import common_device_type as harness

    info = sys.modules[AFTER].OpInfo
    info.supported_dtypes = _as_on_cuda(info.supported_dtypes)
    info.supported_backward_dtypes = _as_on_cuda(info.supported_backward_dtypes)
    original = info.get_decorators
    tolerances = (harness.toleranceOverride, harness.precisionOverride)

    @wraps(original)
    def get_decorators(self: Any, cls: str, test: str, device: str, *rest: Any) -> list[Any]:
        own = original(self, cls, test, device, *rest)
        if device != "npu":
            return own
        of_cuda = original(self, cls, test, "cuda", *rest)
        inherited = [each for each in of_cuda if isinstance(each, tolerances)]
        return inherited + [each for each in own if each not in (harness.onlyCUDA, *inherited)]

    info.get_decorators = get_decorators


def _as_on_cuda(method: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    @wraps(method)
    def dtypes(self: Any, device_type: Any) -> Any:
        on_npu = str(device_type).partition(":")[0] in ("npu", "privateuse1")
        return method(self, "cuda" if on_npu and "npu" not in self.dtypesIf else device_type)

    return dtypes
