"""`torch.cuda.X` becomes `torch.npu.X`, or the NPU's other name for it, however it was imported."""

import libcst as cst

from porter.analysis import guards
from porter.cuda_words import MODULES
from porter.rewrite.fragments import Chain
from porter.rewrite.npu_names import twin
from porter.rewrite.rule import NameRule
from porter.rewrite.tables import names


class TorchNamespace(NameRule):
    kinds = ("name",)

    def leave_Attribute(self, original_node: Chain, updated_node: Chain) -> cst.BaseExpression:
        site = self.site
        # `getattr(torch.cuda, "x")` goes where x goes. The string is a site of its own.
        name = f"{site.name}.{site.member}" if site.member else site.name
        found = twin(name, self.options.torch_npu)
        if not found or not found.new:
            return updated_node
        old, new = found
        if len(old) > len(site.name):
            old, new = site.name, new.rpartition(".")[0]
        if old == new:
            return updated_node
        imported = [*self.starts(updated_node)][-1][1]
        if imported not in MODULES and len(imported) >= len(found.old):
            self.note_kept("its import is ported")
            return updated_node
        if site.positionals > names.POSITIONALS.get(new.rpartition(".")[2], site.positionals):
            self.note_reported(f"{new} takes its later arguments in another order")
        if (site.use == "stored" or site.member) and new.startswith("npu_support"):
            self.note_kept("replaces a function that ported code does not call")
            return updated_node
        self.note_rewritten(guard="accelerator" if name in guards.ACCELERATOR_CALLS else "")
        return self.with_start(updated_node, old, new)

    leave_Name = leave_Attribute
