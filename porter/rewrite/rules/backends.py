"""Process-group backends: `"nccl"`, and maps such as `"cpu:gloo,cuda:nccl"`."""

import re

from porter.cuda_words import respell
from porter.rewrite.rule import TextRule
from porter.rewrite.site import FIELD

_BACKENDS = re.compile(rf"nccl|NCCL|(?:(?!nccl)[a-z{FIELD}]+:[a-z{FIELD}]+(?:, ?|$))+")
_WORD = re.compile(r"\b(?:cuda|nccl|NCCL)\b")


class Backends(TextRule):
    kinds = ("string",)
    order = 38

    def reword(self, text: str) -> str:
        if self.site.use == "member" or "nccl" not in text.lower() or not _BACKENDS.fullmatch(text):
            return text
        return self.substitute(_WORD, respell, text)
