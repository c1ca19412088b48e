"""TorchScript has `cuda` built in and no `npu`, so the usual renames would not compile there."""

import libcst as cst

from porter.rewrite.fragments import Chain
from porter.rewrite.rule import Rule, lacking
from porter.rewrite.site import RuleNote
from porter.rewrite.tables.names import MEMBERS


class ScriptedMoves(Rule):
    kinds = ("move",)

    def leave_Call(self, original_node: cst.Call, updated_node: cst.Call) -> cst.Call:
        match updated_node.func:
            case cst.Attribute(attr=cst.Name(value="cuda")) as method:
                self.notes.append(RuleNote("rewritten", "cuda"))
                to = method.with_changes(attr=cst.Name("to"))
                return updated_node.with_changes(func=to, args=[cst.Arg(cst.SimpleString('"npu"'))])
        return updated_node


class ScriptedNames(Rule):
    kinds = ("name", "member")
    order = 35

    def leave_Attribute(self, original_node: Chain, updated_node: Chain) -> cst.BaseExpression:
        site = self.site
        match updated_node:
            case cst.Attribute(attr=cst.Name(value=member)) if site.kind == "member":
                is_built_in = member in MEMBERS and site.name != "own"
            case _:
                is_built_in = site.name.startswith("torch.cuda.")
        if site.scripted and is_built_in:
            self.notes.append(lacking(site.code, f"{site.name or site.code} in TorchScript"))
        return updated_node

    leave_Name = leave_Attribute
