"""Beside transfer_to_npu, instantiate_device_type_tests makes a duplicate CUDA class, every test of
which fails. The first NPU class of a process is named TestXPRIVATEUSE1 and ignores
dtypesIfPRIVATEUSE1, and later ones are named TestXNPU, so test ids depend on the order of imports.
"""

import sys
from typing import Any

import torch

AFTER = "torch.testing._internal.common_device_type"
NEEDED_TO_IMPORT = True


def probe() -> str | None:
    kinds = [base.device_type for base in sys.modules[AFTER].device_type_test_bases]
    return f"classes are made for {kinds}" if {"cuda", "privateuse1"} & set(kinds) else None


def fix() -> None:
    harness: Any = sys.modules[AFTER]
    bases = harness.device_type_test_bases
    bases[:] = [base for base in bases if base is not harness.CUDATestBase]

    npu = harness.PrivateUse1TestBase
    # What setUpClass would settle, without initialising the device as it does.
    npu.device_type, npu.device_mod = "npu", torch.npu
    npu.get_primary_device = classmethod(_primary_device)
    # What tests expect of the CUDA class that this one stands in for.
    npu._do_cuda_memory_leak_check = npu._do_cuda_non_default_stream = True
    npu.no_magma = npu.no_cudnn = True
    npu.cudnn_version = None
    npu.has_cudnn = harness.CUDATestBase.has_cudnn
    harness.filter_desired_device_types = _filter


def _primary_device(cls: Any) -> str:
    """Without an answer before setUpClass, torch calls that while the file is being imported."""
    current = torch.npu.current_device() if torch.npu.is_initialized() else 0
    return getattr(cls, "primary_device", f"npu:{current}")


def _filter(bases: Any, except_for: Any = None, only_for: Any = None) -> list[Any]:
    """torch's own generates nothing for "npu:0", nor, in some releases, for "npu"."""
    excluded, wanted = _kinds(except_for), _kinds(only_for)
    if both := excluded & wanted:
        raise AssertionError(f"device ({both}) appeared in both except_for and only_for")
    kept = (base for base in bases if base.device_type not in excluded)
    return [base for base in kept if not wanted or base.device_type in wanted]


def _kinds(devices: Any) -> set[str]:
    names = devices.replace(",", " ").split() if isinstance(devices, str) else devices or ()
    return {name.partition(":")[0].replace("privateuse1", "npu") for name in names}
