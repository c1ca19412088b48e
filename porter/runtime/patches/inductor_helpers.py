"""The harness's inductor_utils finds a GPU only where CUDA or XPU has triton, so on an NPU the
GPU tests of inductor are skipped, or never defined.
"""

import unittest
from functools import partial
from importlib import import_module

import torch

AFTER = "torch.testing._internal.inductor_utils"


def probe() -> str | None:
    from torch.testing._internal import inductor_utils as helpers

    found = (helpers.GPU_TYPE, helpers.HAS_GPU, helpers.RUN_GPU)
    if found == ("npu", _has_code_generator(), _has_code_generator() and _is_wanted()):
        return None
    return f"GPU_TYPE, HAS_GPU and RUN_GPU are {found}"


def fix() -> None:
    from torch.testing._internal import inductor_utils as helpers

    usable = _has_code_generator()
    helpers.GPU_TYPE = "npu"
    helpers.HAS_GPU = helpers.HAS_GPU_AND_TRITON = helpers.HAS_CUDA_AND_TRITON = usable
    helpers.RUN_GPU = usable and _is_wanted()
    helpers.requires_gpu = partial(unittest.skipUnless, usable, "requires inductor on the NPU")


def _has_code_generator() -> bool:
    """Of any kind: triton is only the default among torch_npu's backends."""
    from torch._inductor.codegen.common import get_scheduling_for_device

    if not torch.npu.is_available():
        return False
    import_module("torch_npu._inductor")
    return get_scheduling_for_device("npu") is not None


def _is_wanted() -> bool:
    """Whether PYTORCH_TESTING_DEVICE_ONLY_FOR and its opposite leave the NPU in."""
    from torch.testing._internal.inductor_utils import _desired_test_bases

    return any(base.device_type in ("npu", "privateuse1") for base in _desired_test_bases)
