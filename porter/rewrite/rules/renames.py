"""The extra renames of porter.toml. They come before every other rule."""

import libcst as cst

from porter.rewrite.fragments import Chain, chain, dotted_name
from porter.rewrite.npu_names import under
from porter.rewrite.rule import NameRule, Rule


class RenamedNames(NameRule):
    kinds = ("name",)
    order = 10

    def leave_Attribute(self, original_node: Chain, updated_node: Chain) -> cst.BaseExpression:
        renames = dict(self.options.renames)
        if old := under(self.site.name, renames):
            self.note_rewritten()
            return self.with_start(updated_node, old, renames[old])
        return updated_node

    leave_Name = leave_Attribute


class RenamedMembers(Rule):
    kinds = ("member",)
    order = 10

    def leave_Attribute(
        self, original_node: cst.Attribute, updated_node: cst.Attribute
    ) -> cst.BaseExpression:
        if new := dict(self.options.renames).get(updated_node.attr.value):
            self.note_rewritten()
            return chain(f"{dotted_name(updated_node.value)}.{new}")
        return updated_node
