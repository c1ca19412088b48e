"""transfer_to_npu puts Python wrappers in the place of torch.zeros, torch.tensor and the other
factory functions. They cannot be pickled, they are not the function that __torch_function__ sees,
they break dynamo's graph and miss the AOTAutograd cache, and warnings name them as the caller.

The fix puts torch's own functions back. A "cuda" that still reaches one is turned into "npu" below
the function, so a ported test pays nothing for it. That cannot be done for torch.tensor and a few
like it. They get a wrapper of porter's, which keeps only the fault of the warnings.
"""

import inspect
import sys
from collections.abc import Iterator
from typing import Any

import torch

from porter.runtime.patches import TRANSFER
from porter.runtime.patches._cuda_redirect import redirect_cuda_to_npu

AFTER = TRANSFER


def probe() -> str | None:
    return next((f"{name} is a Python wrapper" for _, name, _ in _wrapped_factories()), None)


def fix() -> None:
    for owner, name, native in list(_wrapped_factories()):
        if owner is torch.Tensor and native is vars(torch._C.TensorBase).get(name):
            delattr(owner, name)
        else:
            setattr(owner, name, native)
    redirect_cuda_to_npu()


def _wrapped_factories() -> Iterator[tuple[Any, str, Any]]:
    transfer = sys.modules[TRANSFER]
    # Tensor.to keeps its wrapper: without it, `npu_tensor.to("cuda:0")` would be a copy.
    methods = [name for name in transfer.torch_tensor_fn_white_list if name != "to"]
    for owner, names in [
        (torch, transfer.torch_fn_white_list),
        (torch.fft, ["fftfreq", "rfftfreq"]),
        (torch.Tensor, methods),
    ]:
        for name in names:
            wrapper = vars(owner).get(name)
            if getattr(wrapper, "__globals__", None) is not vars(transfer):
                continue
            native = getattr(wrapper, "__wrapped__", None)
            is_factory = inspect.isbuiltin(native) or inspect.ismethoddescriptor(native)
            if is_factory or name == "set_default_device":  # it only passes a device on to them
                yield owner, name, native
