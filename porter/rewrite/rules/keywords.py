"""A keyword is renamed only where the NPU's function spells it differently."""

import libcst as cst

from porter.rewrite.npu_names import keyword_twin
from porter.rewrite.rule import Rule


class RenamedKeywords(Rule):
    kinds = ("keyword",)

    def leave_Arg(self, original_node: cst.Arg, updated_node: cst.Arg) -> cst.Arg:
        keyword = cst.ensure_type(updated_node.keyword, cst.Name).value
        new = keyword_twin(self.site.callee, keyword, self.options.torch_npu)
        if new in ("", keyword):
            return updated_node
        self.note_rewritten()
        return updated_node.with_changes(keyword=cst.Name(new))
