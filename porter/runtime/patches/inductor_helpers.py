"""The harness's inductor_utils finds a GPU only where CUDA or XPU has triton, so on an NPU the
GPU tests of inductor are skipped, or never defined.
"""

import unittest
from functools import partial
from importlib import import_module

import torch

from porter.torch_compat import replace_existing

AFTER = "torch.testing._internal.inductor_utils"


def probe() -> str | None:
    from torch.testing._internal import inductor_utils as helpers

    found = {name: getattr(helpers, name, right) for name, right in _right_flags().items()}
    wrong = [f"{name} is {found[name]!r}" for name, _ in _right_flags().items() - found.items()]
    return ", ".join(sorted(wrong)) or None


def fix() -> None:
    from torch.testing._internal import inductor_utils as helpers

    replace_existing(helpers, **_right_flags())
    reason = "requires inductor on the NPU"
    helpers.requires_gpu = partial(unittest.skipUnless, helpers.HAS_GPU, reason)


def _right_flags() -> dict[str, object]:
    usable = _has_code_generator()
    flags = ("HAS_GPU", "HAS_GPU_AND_TRITON", "HAS_CUDA", "HAS_CUDA_AND_TRITON")
    return {**dict.fromkeys(flags, usable), "GPU_TYPE": "npu", "RUN_GPU": usable and _is_wanted()}


def _has_code_generator() -> bool:
    """Of any kind: triton is only the default among torch_npu's backends."""
    from torch._inductor.codegen.common import get_scheduling_for_device

    if not torch.npu.is_available():
        return False
    import_module("torch_npu._inductor")
    return get_scheduling_for_device("npu") is not None


def _is_wanted() -> bool:
    """Whether PYTORCH_TESTING_DEVICE_ONLY_FOR and its opposite leave the NPU in."""
    from torch.testing._internal.common_device_type import get_desired_device_type_test_bases

    bases = get_desired_device_type_test_bases()
    return any(base.device_type in ("npu", "privateuse1") for base in bases)
