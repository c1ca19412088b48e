"""Device strings: `"cuda"`, `"cuda:1"`, `f"cuda:{i}"`, `"cuda:%d"`, `"rank:0/cuda:0"`."""

import re

from porter.rewrite.rule import TextRule
from porter.rewrite.site import FIELD, Note
from porter.rewrite.words import respell

# A sharding placement has a rank or a worker before the device.
_DEVICE = rf"(?:[\w:{FIELD}%{{}}]+/(?=cuda:))?(?:cuda|{FIELD})(?::[^\s/,:]*|{FIELD})?"
_DEVICES = re.compile(rf"\s?(?:(?:{_DEVICE}|(?:cpu|xpu|meta|mps)(?::\w+)?)(?:, ?|$))+")
_CUDA = re.compile(r"\bcuda\b")
# Calls whose strings are parts of a path, or the names of parameters and options.
_NAMING = {"Path", "open", "add_argument", "import_module", "find_spec", "importorskip"}
_FAULT_LISTS = {"DecorateInfo", "TestFailure", "xfail", "skip", "decorate", "expectedFailure"}


class Devices(TextRule):
    kinds = ("string",)
    order = 40

    def reword(self, text: str) -> str:
        site = self.site
        if site.use in ("docstring", "member") or not _DEVICES.fullmatch(text):
            return text
        is_parameter = (self.function, site.argument) == ("parametrize", "0")
        is_path = site.use == "path" or site.callee.endswith("path.join")
        if is_parameter or is_path or (self.function in _NAMING and site.argument == "0"):
            return self.settle(text, Note("kept", "", "names a file, a module or a parameter"))
        if self.function in _FAULT_LISTS:
            return self.settle(text, Note("reported", "", "records a fault of CUDA's"))
        text = self.substitute(_CUDA, respell, text)
        if site.argument == "only_for" or self.function == "onlyOn":
            self.notes = [note._replace(guard=True) for note in self.notes]
        return text
