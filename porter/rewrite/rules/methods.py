"""`.cuda()`, `.is_cuda`, `.cuda_stream` and the like, unless the file defines its own."""

import libcst as cst

from porter.rewrite.rule import Rule, lacking
from porter.rewrite.site import Traits
from porter.rewrite.tables.names import INDIRECT, MEMBERS

_TWINS = MEMBERS | INDIRECT


class TensorMethods(Rule):
    kinds = ("member", "name")
    order = 70
    traits = Traits(needs_preamble=True)

    def leave_Attribute(
        self, original_node: cst.Attribute, updated_node: cst.Attribute
    ) -> cst.Attribute:
        site, member = self.site, updated_node.attr.value
        if member not in _TWINS or (site.kind == "name" and site.name.startswith("torch.")):
            return updated_node
        # `args.cuda` and `config.cuda` are not the method.
        is_option = member == "cuda" and site.use != "called"
        if site.name == "own" or site.use == "stored" or is_option:
            why = "may be a member of the test's own; transfer_to_npu covers torch's"
            self.note_kept(why, harmless=not is_option)
        elif twin := _TWINS[member]:
            self.note_rewritten()
            return updated_node.with_changes(attr=cst.Name(twin))
        else:
            self.notes.append(lacking(member, member))
        return updated_node
