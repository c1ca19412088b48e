"""Text that a test expects: error messages, reprs and printed graphs."""

import re

from porter.rewrite.rule import TextRule
from porter.rewrite.site import FIELD, Note
from porter.rewrite.tables.names import ENVIRONMENT
from porter.rewrite.twins import twin
from porter.rewrite.words import respell

# torch prints these from the device, so they change with it.
_PRINTED = re.compile(
    rf"""(?<![a-zA-Z_/.-])cuda(?=:[\d{FIELD}%{{\\\[(.])
    |(?<![\w/.-])cuda(?![\w/-]|\.\w|::|\ (?:graph|kernel))
    |\bCUDA(?=\ out\ of\ memory)
    |(?<=['"])nccl(?=\\?['"])""",
    re.VERBOSE,
)
_NAME = re.compile(r"\btorch\\?\.cuda\b(?:\\?\.\w+)*")
_VARIABLE = re.compile(rf"\b(?:{'|'.join(ENVIRONMENT)})\b")
_EXPECTING = re.compile(r"^(?:assert|check)|Regex|^(?:raises|warns|search|match|startswith)$")
_EXPECTED = re.compile(r"(?i)expect|err|msg|message|regex|pattern")


class Messages(TextRule):
    kinds = ("string",)
    order = 90

    def reword(self, text: str) -> str:
        site = self.site
        if site.use in ("docstring", "reason") or self._explains():
            return text
        text = self.substitute(_NAME, self._twin, text)
        text = self.substitute(_VARIABLE, ENVIRONMENT.__getitem__, text)
        text = self.substitute(_PRINTED, respell, text)
        expected = _EXPECTING.search(self.function) or _EXPECTED.search(site.argument)
        if expected and self.function != "check_not" and self.function != "assertNotIn":
            return self.settle(text, Note("reported", "", "torch_npu may word this differently"))
        return self.settle(text, Note("kept", "", "text that no device depends on"))

    def _explains(self) -> bool:
        """Whether the string is for a person: the message of a failure, or a line of output."""
        function, argument = self.function, self.site.argument
        if function in (
            "print",
            "write",
            "fail",
            "warn",
            "warning",
            "info",
            "debug",
            "add_argument",
        ):
            return function != "write" or "std" in self.site.callee
        if function in ("assertTrue", "assertFalse"):
            return argument in ("1", "msg")
        return function.startswith("assert") and argument == "msg" or function.endswith("Error")

    def _twin(self, written: str) -> str:
        name = written.replace("\\", "")
        found = twin(name, self.options.torch_npu)
        if not found or not found.new.startswith("torch."):
            return written
        new = found.new + name[len(found.old) :]
        return new.replace(".", "\\.") if "\\" in written else new
