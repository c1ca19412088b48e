"""TorchScript has `cuda` built in, and no `npu`, so the usual twins would not compile there."""

import libcst as cst

from porter.rewrite.rule import NameRule, Rule, lacking
from porter.rewrite.site import Note
from porter.rewrite.tables.names import MEMBERS


class Moves(Rule):
    kinds = ("move",)

    def leave_Call(self, original_node: cst.Call, updated_node: cst.Call) -> cst.BaseExpression:
        self.notes.append(Note("rewritten", "cuda"))
        return cst.parse_expression('to("npu")')


class Builtins(NameRule):
    kinds = ("name", "member")
    order = 35

    def rename(self) -> None:
        site = self.site
        is_member = site.kind == "member" and site.code in MEMBERS and site.name != "own"
        if site.scripted and (is_member or site.name.startswith("torch.cuda.")):
            self.notes.append(lacking(site.code, f"{site.name or site.code} in TorchScript"))
