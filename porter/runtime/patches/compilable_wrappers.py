"""transfer_to_npu hides the helpers of its wrappers from dynamo, so a function that calls
Module.to, torch.get_autocast_dtype or another wrapped function cannot be compiled with
fullgraph=True.
"""

import inspect
import sys

from porter.runtime.patches import TRANSFER

AFTER = TRANSFER


def probe() -> str | None:
    return next((f"{name} is wrapped in torch._dynamo.disable" for name in _hidden()), None)


def fix() -> None:
    transfer = vars(sys.modules[TRANSFER])
    for name in _hidden():
        transfer[name] = inspect.unwrap(transfer[name])


def _hidden() -> list[str]:
    return [
        name
        for name, helper in vars(sys.modules[TRANSFER]).items()
        if name.startswith("_replace_cuda") and getattr(helper, "_torchdynamo_disable", False)
    ]
