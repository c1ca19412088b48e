"""Process-group backends: `"nccl"`, and maps such as `"cpu:gloo,cuda:nccl"`."""

import re

import libcst as cst

from porter.cuda_words import respell
from porter.rewrite.rule import TextRule
from porter.rewrite.site import FIELD

_BACKENDS = re.compile(rf"nccl|NCCL|(?:(?!nccl)[a-z{FIELD}]+:[a-z{FIELD}]+(?:, ?|$))+")
_WORD = re.compile(r"\b(?:cuda|nccl|NCCL)\b")


class BackendStrings(TextRule):
    kinds = ("string",)
    order = 38

    def leave_SimpleString(
        self, original_node: cst.SimpleString, updated_node: cst.SimpleString
    ) -> cst.SimpleString:
        text = updated_node.raw_value
        if self.site.use == "member" or "nccl" not in text.lower() or not _BACKENDS.fullmatch(text):
            return updated_node
        return self.substitute(updated_node, _WORD, respell)
