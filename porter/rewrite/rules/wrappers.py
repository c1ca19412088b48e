"""CUDA's leak check and non-default-stream wrappers call into CUDA, so they are switched off."""

import libcst as cst

from porter.rewrite.rule import Rule


class WrapperSwitches(Rule):
    kinds = ("setting",)

    def leave_Assign(self, original_node: cst.Assign, updated_node: cst.Assign) -> cst.Assign:
        match updated_node.value:
            case cst.Name(value="True"):
                self.note_rewritten()
                return updated_node.with_changes(value=cst.Name("False"))
        return updated_node
