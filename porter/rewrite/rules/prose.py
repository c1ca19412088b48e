"""Comments, docstrings and skip reasons say NPU where the code beside them now does."""

import re
from typing import TypeVar

import libcst as cst

from porter.cuda_words import respell
from porter.rewrite.fragments import text_of
from porter.rewrite.npu_names import twin
from porter.rewrite.rule import TextRule
from porter.rewrite.site import Traits

_PROSE = re.compile(
    r"""\b[a-z]+://\S+
    |(?<![\w/.:-])torch\.cuda\b(?:\.\w+)*
    |(?:\b[aA]\ )?(?<![\w/.:<{-])(?:CUDA|Cuda|cuda)(?:Graph)?
     (?![\w/]|\.\w|::|-\d|[\s(]*(?:[<>=]|v?\d)|\ (?i:version|toolkit|driver|runtime))""",
    re.VERBOSE,
)
_VERSIONED_GRAPHS = re.compile(r"(?i)^cuda\W*[\d.]+.* required for graphs$")
_NPU_GRAPHS = "NPU graph support is required"
_URL = re.compile(r"\b[a-z]+://\S+")
# Said of an NPU, a remark like this would be false.
_ABOUT_CUDA = re.compile(
    r"(?i)\b(?:rocm|hip|nvidia|magma|jiterator|todo|fixme|bugs?|issues?|flaky|broken|unsupported)\b"
    r"|n.?t (?:yet |currently )?(?:support|work|implement)|fails? on|#\d{3}"
)
_BACKEND = re.compile(r"\b(?:NCCL|nccl)\b(?![\s(]*(?:[<>=]|v?\d|version))")
_Text = TypeVar("_Text", cst.SimpleString, cst.Comment)


class Prose(TextRule):
    kinds = ("string", "comment")
    order = 99
    traits = Traits(uses_device=False)

    def leave_SimpleString(
        self, original_node: cst.SimpleString, updated_node: cst.SimpleString
    ) -> cst.SimpleString:
        if self.site.use == "reason":
            updated_node = self.substitute(
                updated_node, _VERSIONED_GRAPHS, lambda _: _NPU_GRAPHS, prose=True
            )
            updated_node = self.substitute(updated_node, _BACKEND, respell, prose=True)
        return self._reworded(updated_node)

    def leave_Comment(self, original_node: cst.Comment, updated_node: cst.Comment) -> cst.Comment:
        return self._reworded(updated_node)

    def _reworded(self, node: _Text) -> _Text:
        if self.site.use == "reason" or not _ABOUT_CUDA.search(_URL.sub("", text_of(node))):
            node = self.substitute(node, _PROSE, self._word, prose=True)
        return self.keep(node, "prose")

    def _word(self, word: str) -> str:
        if "://" in word:
            return word
        if not word.startswith("torch."):
            return re.sub(r"^([aA]) ", r"\1n ", respell(word).replace("Npu", "NPU"))
        found = twin(word, self.options.torch_npu)
        if found and found.new.startswith("torch."):
            return found.new + word[len(found.old) :]
        return word
