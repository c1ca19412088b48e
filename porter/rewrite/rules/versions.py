"""`torch.version.cuda` is None beside torch_npu, so code that reads it gets a fixed version."""

import libcst as cst

from porter.rewrite.fragments import Chain
from porter.rewrite.rule import NameRule
from porter.rewrite.site import Traits

_VERSION = "torch.version.cuda"


class CudaVersion(NameRule):
    kinds = ("name",)
    order = 20
    traits = Traits(protects_import=True)

    def leave_Attribute(self, original_node: Chain, updated_node: Chain) -> cst.BaseExpression:
        site = self.site
        is_read = site.name == _VERSION and site.use not in ("stored", "asserted")
        if is_read or site.name.startswith(f"{_VERSION}."):
            self.note_rewritten(guard="cuda")
            return self.with_start(updated_node, _VERSION, "npu_support.BASELINE_VERSION")
        return updated_node

    leave_Name = leave_Attribute
