"""transfer_to_npu puts torch_npu's profiler, which has no events() or key_averages(), in the place
of torch's, and overwrites ProfilerActivity.CPU, after which torch.autograd.profiler raises too.

A profile that asks for the NPU's activity, or for CUDA's, is still torch_npu's.
"""

from functools import wraps
from typing import Any

import torch
import torch_npu

from porter.runtime.patches import TRANSFER

AFTER = TRANSFER
Activity = torch._C._profiler.ProfilerActivity


def probe() -> str | None:
    if not isinstance(torch.profiler.ProfilerActivity.CPU, Activity):
        return "torch.profiler.ProfilerActivity.CPU is not a torch.profiler.ProfilerActivity"
    return None


def fix() -> None:
    own, npu = torch.profiler.profiler, torch_npu.profiler
    npu_profile, npu_init = torch.profiler.profile, npu.profile.__init__

    class profile(own.profile):  # type: ignore[name-defined]
        def __new__(cls, *args: Any, **options: Any) -> Any:
            activities = options.get("activities") or ()
            if any(isinstance(each, npu.ProfilerActivity) for each in activities):
                return npu_profile(**options)
            return super().__new__(cls)

    @wraps(npu_init)
    def init_with_torchs_enums(self: Any, **options: Any) -> None:
        if activities := options.get("activities"):
            cpu = npu.ProfilerActivity.CPU
            options["activities"] = [cpu if each is Activity.CPU else each for each in activities]
        schedule = options.get("schedule")
        if callable(schedule) and schedule.__module__ == own.__name__:
            options["schedule"] = lambda step: npu.ProfilerAction[schedule(step).name]
        npu_init(self, **options)

    # Some releases of transfer_to_npu replace the whole enum, and others two of its members.
    torch.profiler.ProfilerActivity = torch._C._profiler.ProfilerActivity = Activity
    Activity.CPU, Activity.CUDA = Activity.__members__["CPU"], npu.ProfilerActivity.NPU
    torch.profiler.profile, npu.profile.__init__ = profile, init_with_torchs_enums
    torch._dynamo.variables.torch.supported_ctx_manager_classes[profile] = None  # as torch's is
    for name in ("schedule", "tensorboard_trace_handler", "ProfilerAction"):
        setattr(torch.profiler, name, getattr(own, name))
