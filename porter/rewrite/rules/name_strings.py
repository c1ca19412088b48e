"""Names in strings: type strings, mock targets, and the member in `getattr(x, "member")`."""

import re

import libcst as cst

from porter.cuda_words import respell
from porter.rewrite.npu_names import twin
from porter.rewrite.rule import TextRule, lacking
from porter.rewrite.site import FIELD
from porter.rewrite.tables.names import MEMBERS

_DOTTED = re.compile(rf"torch(?:\.[\w{FIELD}%{{}}]*)+")
_MODULE = re.compile(r"^torch\.cuda\b")
_WHOLE = re.compile(r".+")


class NameStrings(TextRule):
    kinds = ("string",)
    order = 35

    def leave_SimpleString(
        self, original_node: cst.SimpleString, updated_node: cst.SimpleString
    ) -> cst.SimpleString:
        site, name = self.site, updated_node.raw_value
        if site.use == "member":
            return self._member(updated_node)
        if site.use == "docstring" or not _DOTTED.fullmatch(name):
            return updated_node
        if not all(part.isidentifier() for part in name.split(".")):
            return self.substitute(updated_node, _MODULE, respell)
        found = twin(name, self.options.torch_npu)
        if found and found.new:
            new = found.new.replace("npu_support.", "porter.runtime.npu_support.")
            if site.use == "compared" and "repr" in site.argument:  # a class prints its real module
                new = new.replace("torch.npu.", "torch_npu.npu.")
            return self.substitute(updated_node, _WHOLE, lambda _: new + name[len(found.old) :])
        if found and self.function in ("patch", "type", "set_default_tensor_type"):
            self.notes.append(lacking(name, found.old))
        return updated_node

    def _member(self, node: cst.SimpleString) -> cst.SimpleString:
        owner, member = self.site.name, node.raw_value
        found = twin(f"{owner}.{member}", self.options.torch_npu)
        if found and found.new.startswith("torch") and len(found.old) > len(owner):
            return self.substitute(node, _WHOLE, lambda _: found.new.rpartition(".")[2])
        if member in MEMBERS and not owner:
            return self.substitute(node, _WHOLE, MEMBERS.__getitem__)
        return self.keep(node, "a member that belongs to torch or to the test")
