"""Only torch_npu's own profiler knows the NPU's activity."""

import libcst as cst

from porter.rewrite.fragments import Chain, chain
from porter.rewrite.rule import NameRule

_MODULES = ("torch.profiler.", "torch.profiler.profiler.", "torch.autograd.", "torch._C._profiler.")
_TWINS = {
    "ProfilerActivity.CUDA": "ProfilerActivity.NPU",
    "ProfilerActivity.CPU": "ProfilerActivity.CPU",
    "profile": "profile",
    "supported_activities": "supported_activities",
}


class ProfilerNames(NameRule):
    kinds = ("name",)

    def leave_Attribute(self, original_node: Chain, updated_node: Chain) -> cst.BaseExpression:
        for module in _MODULES:
            if twin := _TWINS.get(self.site.name.removeprefix(module)):
                self.note_rewritten()
                return chain(f"torch_npu.profiler.{twin}")
        return updated_node

    leave_Name = leave_Attribute
