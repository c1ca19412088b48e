"""The module and criterion tests of the harness's common_nn have test_cuda and no test_npu. Ports
made by hand call test_npu, as they can in a torch that has been patched in place.
"""

import sys
from typing import Any

import torch

AFTER = "torch.testing._internal.common_nn"


def probe() -> str | None:
    found = hasattr(sys.modules[AFTER].ModuleTest, "test_npu")
    return None if found else "ModuleTest has no test_npu"


def fix() -> None:
    def test_module(self: Any, test_case: Any) -> None:
        self.test_cuda(test_case)

    def test_criterion(
        self: Any, test_case: Any, dtype: Any = torch.float, extra_args: Any = None
    ) -> None:
        self.test_cuda(test_case, dtype, extra_args)

    harness = sys.modules[AFTER]
    harness.ModuleTest.test_npu, harness.CriterionTest.test_npu = test_module, test_criterion
