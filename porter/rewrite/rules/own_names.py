"""Any other name belongs to the test or to torch, and renaming it could only break something."""

from typing import TypeVar

import libcst as cst

from porter.cuda_words import FAMILY
from porter.rewrite.npu_names import under
from porter.rewrite.rule import Rule, TextRule
from porter.rewrite.site import Traits
from porter.rewrite.tables.names import HARMLESS

_Node = TypeVar("_Node", bound=cst.CSTNode)


class OwnNames(Rule):
    kinds = ("name", "member", "keyword", "own", "import", "setting")
    order = 99
    traits = Traits(uses_device=False)

    def leave_Name(self, original_node: _Node, updated_node: _Node) -> _Node:
        site = self.site
        if under(site.name, HARMLESS):
            self.note_kept("works without CUDA, and has no effect", harmless=False)
        elif FAMILY.search(site.code) or (site.kind == "name" and FAMILY.search(site.name)):
            self.note_kept("a name that belongs to torch or to the test", harmless=False)
        return updated_node

    leave_Attribute = leave_Arg = leave_Module = leave_Name


class ListsOfNames(TextRule):
    kinds = ("string",)
    order = 15
    traits = Traits(uses_device=False)

    def leave_SimpleString(
        self, original_node: cst.SimpleString, updated_node: cst.SimpleString
    ) -> cst.SimpleString:
        if self.site.use == "catalogue":
            return self.keep(updated_node, "in a list of torch's own names")
        return updated_node
