"""Only torch_npu's own profiler knows the NPU's activity."""

from porter.rewrite.rule import NameRule

_HOMES = ("torch.profiler.", "torch.profiler.profiler.", "torch.autograd.", "torch._C._profiler.")
_TWINS = {
    "ProfilerActivity.CUDA": "ProfilerActivity.NPU",
    "ProfilerActivity.CPU": "ProfilerActivity.CPU",
    "profile": "profile",
    "supported_activities": "supported_activities",
}


class Profiler(NameRule):
    kinds = ("name",)

    def rename(self) -> str | None:
        members = (self.site.name.removeprefix(home) for home in _HOMES)
        twin = next((_TWINS[member] for member in members if member in _TWINS), None)
        return self.rewrite(f"torch_npu.profiler.{twin}") if twin else None
