"""A CUDA C++ extension needs nvcc and CUDA's headers, so a test that builds one is skipped."""

import libcst as cst

from porter.cuda_words import FAMILY
from porter.rewrite.fragments import Chain, missing
from porter.rewrite.rule import Rule, lacking
from porter.rewrite.site import Traits
from porter.rewrite.tables.names import BUILDERS, CUDA_SOURCE

_WHAT = "CUDA C++ extensions"
_BUILDERS = {f"torch.utils.cpp_extension.{name}" for name in BUILDERS}


class ExtensionBuilds(Rule):
    """The name of a builder is a site only where its arguments, or its function, ask for CUDA."""

    kinds = ("name",)
    traits = Traits(protects_import=True)

    def leave_Attribute(self, original_node: Chain, updated_node: Chain) -> cst.BaseExpression:
        if self.site.name not in _BUILDERS:
            return updated_node
        self.notes.append(lacking(self.site.code, _WHAT))
        return missing(_WHAT) if self.site.at_import else updated_node

    leave_Name = leave_Attribute


class ExtensionSources(Rule):
    """A global that holds CUDA source, in a file that builds extensions."""

    kinds = ("string",)
    order = 20

    def leave_SimpleString(
        self, original_node: cst.SimpleString, updated_node: cst.SimpleString
    ) -> cst.SimpleString:
        if self.site.use == "extension":
            lines = enumerate(updated_node.raw_value.split("\n"))
            self.notes += [
                lacking(line.strip(), _WHAT, line=number)
                for number, line in lines
                if CUDA_SOURCE.search(line) or FAMILY.search(line)
            ]
        return updated_node
