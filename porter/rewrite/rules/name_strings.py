"""Names in strings: type strings, mock targets, and the member in `getattr(x, "member")`."""

import re

from porter.cuda_words import respell
from porter.rewrite.npu_names import twin
from porter.rewrite.rule import TextRule, lacking
from porter.rewrite.site import FIELD, Note
from porter.rewrite.tables.names import MEMBERS

_DOTTED = re.compile(rf"torch(?:\.[\w{FIELD}%{{}}]*)+")
_WHOLE = re.compile(r".+")


class NameStrings(TextRule):
    kinds = ("string",)
    order = 35

    def reword(self, text: str) -> str:
        site = self.site
        if site.use == "member":
            return self._member(text)
        if site.use == "docstring" or not _DOTTED.fullmatch(text):
            return text
        if not all(part.isidentifier() for part in text.split(".")):
            return self.substitute(re.compile(r"^torch\.cuda\b"), respell, text)
        found = twin(text, self.options.torch_npu)
        if found and found.new:
            new = found.new.replace("npu_support.", "porter.runtime.npu_support.")
            if site.use == "compared" and "repr" in site.argument:  # a class prints its real home
                new = new.replace("torch.npu.", "torch_npu.npu.")
            return self.substitute(_WHOLE, lambda _: new + text[len(found.old) :], text)
        if found and self.function in ("patch", "type", "set_default_tensor_type"):
            self.notes.append(lacking(text, found.old))
        return text

    def _member(self, text: str) -> str:
        owner = self.site.name
        found = twin(f"{owner}.{text}", self.options.torch_npu)
        if found and found.new.startswith("torch") and len(found.old) > len(owner):
            return self.substitute(_WHOLE, lambda _: found.new.rpartition(".")[2], text)
        if text in MEMBERS and not owner:
            return self.substitute(_WHOLE, MEMBERS.__getitem__, text)
        return self.settle(text, Note("kept", "", "a member that belongs to torch or to the test"))
