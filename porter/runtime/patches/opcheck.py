"""torch.library.opcheck raises NotImplementedError for NPU tensors, in its check of an op's
autograd registration.
"""

import sys

from porter.runtime.patches._function_strings import has_string, replace_strings

AFTER = "torch.testing._internal.optests.autograd_registration"


def probe() -> str | None:
    if not has_string(sys.modules[AFTER].autograd_registration_check, "AutogradPrivateUse1"):
        return "autograd_registration_check has no case for AutogradPrivateUse1"
    return None


def fix() -> None:
    words = {"cuda": "npu", "AutogradCUDA": "AutogradPrivateUse1"}
    replace_strings(sys.modules[AFTER].autograd_registration_check, words)
