"""torch.library.opcheck raises NotImplementedError for NPU tensors, in its check of an op's
autograd registration.
"""

import sys

from porter.runtime.patches._respell import mentions, respell

AFTER = "torch.testing._internal.optests.autograd_registration"


def probe() -> str | None:
    if not mentions(sys.modules[AFTER].autograd_registration_check, "AutogradPrivateUse1"):
        return "autograd_registration_check has no case for AutogradPrivateUse1"
    return None


def fix() -> None:
    words = {"cuda": "npu", "AutogradCUDA": "AutogradPrivateUse1"}
    respell(sys.modules[AFTER].autograd_registration_check, words)
