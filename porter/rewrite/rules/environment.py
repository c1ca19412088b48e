"""Environment variables: each has a spelling of its own, or none."""

import re

from porter.rewrite.rule import NameRule, TextRule, lacking
from porter.rewrite.site import Note
from porter.rewrite.tables.names import ENVIRONMENT, FEATURE_VARIABLES

_VARIABLE = re.compile(r"([A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+)(?:=\S*)?")
_KNOWN = re.compile(rf"\b(?:{'|'.join(ENVIRONMENT)})\b")


class Keywords(NameRule):
    """`dict(os.environ, CUDA_VISIBLE_DEVICES="")`."""

    kinds = ("keyword",)

    def rename(self) -> str | None:
        new = ENVIRONMENT.get(self.site.code)
        return self.rewrite(new) if new and self.site.callee.endswith(("dict", "update")) else None


class Strings(TextRule):
    kinds = ("string",)

    def reword(self, text: str) -> str:
        site, found = self.site, _VARIABLE.fullmatch(text)
        if not found or site.use == "member":
            return text
        if found[1] in ENVIRONMENT:
            return self.substitute(_KNOWN, ENVIRONMENT.__getitem__, text)
        if found[1].startswith(FEATURE_VARIABLES):
            return self.settle(text, lacking("", found[1], optional=True))
        if "env" in f"{site.callee} {site.argument}".lower():
            return self.settle(text, Note("reported", "", "torch_npu reads no such variable"))
        return text
