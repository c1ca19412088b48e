"""Process-group backends: `"nccl"`, and maps such as `"cpu:gloo,cuda:nccl"`."""

import re

import libcst as cst

from porter.cuda_words import respell
from porter.rewrite.rule import TextRule
from porter.rewrite.site import FIELD

_BACKENDS = re.compile(rf"nccl|NCCL|(?:(?!nccl)[a-z{FIELD}]+:[a-z{FIELD}]+(?:, ?|$))+")
# Such as "nccl-legacy", "nccl2" and "ncclx", also in a map.
_VARIANT = re.compile(r"(?:[a-z]+:[\w-]+, ?)*(?:[a-z]+:)?nccl(?:-[a-z]+|\d|x)(?:, ?[a-z]+:[\w-]+)*")
_MAKERS = ("init_process_group", "new_group", "Backend", "BackendConfig")
_WORD = re.compile(r"\b(?:cuda|nccl|NCCL)\b")


class BackendStrings(TextRule):
    kinds = ("string",)
    order = 38

    def leave_SimpleString(
        self, original_node: cst.SimpleString, updated_node: cst.SimpleString
    ) -> cst.SimpleString:
        text = updated_node.raw_value
        if self.site.use == "member" or "nccl" not in text.lower():
            return updated_node
        if _BACKENDS.fullmatch(text):
            return self.substitute(updated_node, _WORD, respell)
        if _VARIANT.fullmatch(text.lower()) or (self._names_a_backend() and " " not in text):
            return self.report(updated_node, "a variant of NCCL that torch_npu does not have")
        return updated_node

    def _names_a_backend(self) -> bool:
        argument = self.site.argument.lower()
        return argument.endswith("backend") or (self.function in _MAKERS and argument == "0")
