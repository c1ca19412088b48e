"""Comments, docstrings and skip reasons say NPU where the code beside them now does."""

import re

from porter.cuda_words import respell
from porter.rewrite.npu_names import twin
from porter.rewrite.rule import TextRule
from porter.rewrite.site import Note

_PROSE = re.compile(
    r"""\b[a-z]+://\S+
    |(?<![\w/.:-])torch\.cuda\b(?:\.\w+)*
    |(?:\b[aA]\ )?(?<![\w/.:<{-])(?:CUDA|Cuda|cuda)(?:Graph)?
     (?![\w/]|\.\w|::|-\d|[\s(]*(?:[<>=]|v?\d)|\ (?i:version|toolkit|driver|runtime))""",
    re.VERBOSE,
)
_VERSIONED_GRAPHS = re.compile(r"(?i)^cuda\W*[\d.]+.* required for graphs$")
_URL = re.compile(r"\b[a-z]+://\S+")
# Said of an NPU, a remark like this would be false.
_ABOUT_CUDA = re.compile(
    r"(?i)\b(?:rocm|hip|nvidia|magma|jiterator|todo|fixme|bugs?|issues?|flaky|broken|unsupported)\b"
    r"|n.?t (?:yet |currently )?(?:support|work|implement)|fails? on|#\d{3}"
)
_BACKEND = re.compile(r"\b(?:NCCL|nccl)\b(?![\s(]*(?:[<>=]|v?\d|version))")


class Prose(TextRule):
    kinds = ("string", "comment")
    order = 99

    def reword(self, text: str) -> str:
        if self.site.use == "reason":
            text = self.substitute(
                _VERSIONED_GRAPHS, lambda _: "NPU graph support is required", text, prose=True
            )
            text = self.substitute(_BACKEND, respell, text, prose=True)
        if self.site.use == "reason" or not _ABOUT_CUDA.search(_URL.sub("", text)):
            text = self.substitute(_PROSE, self._word, text, prose=True)
        return self.settle(text, Note("kept", "", "prose"))

    def _word(self, word: str) -> str:
        if "://" in word:
            return word
        if not word.startswith("torch."):
            return re.sub(r"^([aA]) ", r"\1n ", respell(word).replace("Npu", "NPU"))
        found = twin(word, self.options.torch_npu)
        if found and found.new.startswith("torch."):
            return found.new + word[len(found.old) :]
        return word
