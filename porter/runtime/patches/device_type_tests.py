"""Beside transfer_to_npu, instantiate_device_type_tests makes a duplicate CUDA class, every test of
which fails. The first NPU class of a process is named TestXPRIVATEUSE1 and ignores
dtypesIfPRIVATEUSE1, and later ones are named TestXNPU, so test ids depend on the order of imports.
"""

import sys
from typing import Any

import torch

AFTER = "torch.testing._internal.common_device_type"


def probe() -> str | None:
    kinds = [base.device_type for base in sys.modules[AFTER].device_type_test_bases]
    return f"classes are made for {kinds}" if {"cuda", "privateuse1"} & set(kinds) else None


def mend() -> None:
    harness: Any = sys.modules[AFTER]
    bases = harness.device_type_test_bases
    bases[:] = [base for base in bases if base is not harness.CUDATestBase]

    npu = harness.PrivateUse1TestBase
    # What setUpClass would settle, without initialising the device as it does.
    npu.device_type, npu.device_mod = "npu", torch.npu
    # What tests expect of the CUDA class that this one stands in for.
    npu._do_cuda_memory_leak_check = npu._do_cuda_non_default_stream = True
    npu.no_magma = npu.no_cudnn = True
    npu.cudnn_version = None
    npu.has_cudnn = harness.CUDATestBase.has_cudnn
