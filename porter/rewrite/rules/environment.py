"""Environment variables: each has a spelling of its own, or none."""

import re

import libcst as cst

from porter.rewrite.npu_names import variable_twin
from porter.rewrite.rule import Rule, TextRule, lacking
from porter.rewrite.tables.names import ENVIRONMENT, FEATURE_VARIABLES

_VARIABLE = re.compile(r"([A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+)(?:=\S*)?")
_KNOWN = re.compile(rf"\b(?:{'|'.join(ENVIRONMENT)})\b")


class EnvironmentKeywords(Rule):
    """`dict(os.environ, CUDA_VISIBLE_DEVICES="")`."""

    kinds = ("keyword",)

    def leave_Arg(self, original_node: cst.Arg, updated_node: cst.Arg) -> cst.Arg:
        match updated_node.keyword:
            case cst.Name(value=variable) if variable in ENVIRONMENT:
                new = variable_twin(variable, self.options.torch_npu)
                if new and self.site.callee.endswith(("dict", "update")):
                    self.note_rewritten()
                    return updated_node.with_changes(keyword=cst.Name(new))
        return updated_node


class EnvironmentStrings(TextRule):
    kinds = ("string",)

    def leave_SimpleString(
        self, original_node: cst.SimpleString, updated_node: cst.SimpleString
    ) -> cst.SimpleString:
        site, found = self.site, _VARIABLE.fullmatch(updated_node.raw_value)
        if not found or site.use == "member":
            return updated_node
        release = self.options.torch_npu
        if variable_twin(found[1], release):
            return self.substitute(
                updated_node, _KNOWN, lambda old: variable_twin(old, release) or old
            )
        if found[1].startswith(FEATURE_VARIABLES):
            return self.note_mentions(updated_node, lacking("", found[1], optional=True))
        if "env" in f"{site.callee} {site.argument}".lower():
            return self.report(updated_node, "torch_npu reads no such variable")
        return updated_node
