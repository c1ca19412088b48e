"""CUDA's leak check and non-default-stream wrappers call into CUDA, so they are switched off."""

import libcst as cst

from porter.rewrite.rule import Rule
from porter.rewrite.site import Note


class Wrappers(Rule):
    kinds = ("setting",)

    def leave_Assign(self, original_node: cst.Assign, updated_node: cst.Assign) -> cst.Assign:
        value = updated_node.value
        if not (isinstance(value, cst.Name) and value.value == "True"):
            return updated_node
        self.notes.append(Note("rewritten", self.site.code))
        return updated_node.with_changes(value=cst.Name("False"))
