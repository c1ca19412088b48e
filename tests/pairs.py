"""For tests that depend on which pair of torch and torch_npu is installed."""

from importlib.metadata import version

import pytest

from porter import releases
from porter.runtime.device import accelerator_of_torch

TORCH = releases.base(version("torch"))
IS_DEFAULT = TORCH == releases.DEFAULT

# Each release has its own faults. Those that a case shows unpatched are the default pair's.
on_default_pair = pytest.mark.skipif(not IS_DEFAULT, reason="shows a fault of the default pair")
needs_triton = pytest.mark.skipif(
    releases.triton(TORCH) is None, reason="no triton-ascend is known for this pair and Python"
)
needs_cpu_build = pytest.mark.skipif(
    accelerator_of_torch() is not None, reason="on hardware, porter refuses a CUDA build"
)
