"""Makes PyPI's ordinary torch, which is built for CUDA, behave as the CPU build.

torch_npu refuses to load beside CUDA. Tests must also give the same results on both builds, and
must never reach a real GPU, where a line that was not ported would pass.
"""

import ctypes
import os
import re
import sys
from typing import Any

from porter.errors import PorterError
from porter.import_hooks import after_import

# torch's Python code takes these names of torch._C as the signs of a CUDA build.
_BINDINGS = re.compile(
    r"_(cuda_|nccl_|gds_|Cuda|CUDA|MemPool)\w*|_(cudart|cudnn|cusparselt|nvtx|host_emptyCache)"
)
_FLAGS = ("_has_cuda", "_has_cudnn", "_has_cusparselt", "_has_magma")


def hide(native: ctypes.CDLL) -> None:
    """Call this before torch is imported, with the library made of native/cuda_build.cpp."""
    if "torch" in sys.modules:
        raise PorterError(
            "torch is a CUDA build, and it was imported before the simulator started. "
            "Put `from porter.runtime import npu_support` above the first import of torch."
        )
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    after_import("torch._C", native.porter_forget_cuda)
    after_import("torch._C", _hide_bindings)
    after_import("torch.version", _hide_version)
    after_import("torch.distributed.constants", _hide_nccl)


def _hide_bindings() -> None:
    bindings: Any = sys.modules["torch._C"]
    for name in filter(_BINDINGS.fullmatch, dir(bindings)):
        delattr(bindings, name)
    for flag in _FLAGS:
        setattr(bindings, flag, False)
    get_accelerator = bindings._get_accelerator

    def get_accelerator_but_cuda(*args: Any, **kwargs: Any) -> Any:
        found = get_accelerator(*args, **kwargs)
        return type(found)("cpu") if found.type == "cuda" else found

    bindings._get_accelerator = get_accelerator_but_cuda
    after_import("torch_npu", lambda: setattr(bindings, "_get_accelerator", get_accelerator))


def _hide_version() -> None:
    version: Any = sys.modules["torch.version"]
    version.cuda = None


def _hide_nccl() -> None:
    """torch.distributed has just made its bindings, and has not yet looked for this one."""
    vars(sys.modules["torch._C._distributed_c10d"]).pop("ProcessGroupNCCL", None)
