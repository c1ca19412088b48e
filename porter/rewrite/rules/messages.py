"""Text that a test expects: error messages, reprs and printed graphs."""

import re

import libcst as cst

from porter.cuda_words import FAMILY, respell
from porter.rewrite.npu_names import twin
from porter.rewrite.rule import TextRule, lacking
from porter.rewrite.site import FIELD, Note, Traits
from porter.rewrite.tables import messages
from porter.rewrite.tables.names import ENVIRONMENT

# torch prints these from the device, so they change with it.
_PRINTED = re.compile(
    rf"""(?:(?<![a-zA-Z_/.{{-])|(?<=\\n))cuda(?=:[\d{FIELD}%{{\\\[(.])
    |(?<=['"])(?:cuda|nccl)(?=\\?['"])
    |(?<=device=)cuda\b
    |(?<=[\w)\]]\.)(?:cuda(?=\()|is_cuda\b)""",
    re.VERBOSE,
)
# In a message, so does the bare word. Elsewhere it may be a variable or a placeholder.
_WORD = re.compile(
    r"(?<![\w/.{-])(?:cuda(?![\w/=-]|\.\w|::| (?:graph|kernel|=))|nccl(?=:[a-zA-Z_]))"
)
_NAME = re.compile(r"\btorch\\?\.cuda\b(?:\\?\.\w+)*")
_VARIABLE = re.compile(rf"\b(?:{'|'.join(ENVIRONMENT)})\b")
_RESPELLED = re.compile("|".join(map(re.escape, messages.TWINS)))
_ONLY_CUDA = re.compile("|".join(messages.ONLY_CUDA))
_ANYWHERE = re.compile("|".join(messages.ANYWHERE))
_EXPECTING = re.compile(r"^assert|^check(?:_(?!call|output)\w+)?$|Regex|^(?:raises|warns)$")
_EXPECTED = re.compile(r"(?i)expect|err|msg|message|regex|pattern|profiling_name")
_FOR_PEOPLE = {"print", "fail", "warn", "warning", "info", "debug", "add_argument", "exit"}


class ExpectedMessages(TextRule):
    kinds = ("string", "output")
    order = 90
    traits = Traits(uses_device=False)

    def leave_SimpleString(
        self, original_node: cst.SimpleString, updated_node: cst.SimpleString
    ) -> cst.SimpleString:
        site = self.site
        if site.use in ("docstring", "reason") or self._explains():
            return updated_node
        if site.use == "annotation":
            return self.keep(updated_node, "an annotation", harmless=True)
        if option := next(
            (each for each in messages.OPTIONS if each in updated_node.raw_value), None
        ):
            return self.note_mentions(updated_node, lacking("", f"the allocator option {option}"))
        updated_node = self.substitute(updated_node, _NAME, self._twin)
        updated_node = self.substitute(updated_node, _VARIABLE, ENVIRONMENT.__getitem__)
        updated_node = self.substitute(updated_node, _RESPELLED, messages.TWINS.__getitem__)
        updated_node = self.substitute(updated_node, _PRINTED, respell)
        expected = _EXPECTING.search(self.function) or _EXPECTED.search(site.argument)
        if expected:
            count = len(self.notes)
            updated_node = self.substitute(updated_node, _WORD, respell)
            self.notes[count:] = [note._replace(expected=True) for note in self.notes[count:]]
        text = updated_node.raw_value
        denied = "not" in self.function.lower() or self.function == "assertFalse"
        if not expected or denied or not FAMILY.search(_ANYWHERE.sub("", text)):
            return self.keep(updated_node, "text that does not depend on the device")
        # With alternatives, another may match.
        if (found := _ONLY_CUDA.search(text)) and "|" not in text:
            what = f"CUDA's text '{found[0]}'"
            return self.note_mentions(
                updated_node, lacking("", what, optional=True)._replace(expected=True)
            )
        why = "torch_npu may word this differently"
        return self.note_mentions(updated_node, Note("reported", "", why, expected=True))

    def _explains(self) -> bool:
        """Whether the string is for a person: the message of a failure, or a line of output."""
        function, argument = self.function, self.site.argument
        if function in _FOR_PEOPLE or self.site.callee.startswith("sys.std"):
            return True
        if function.startswith("assert"):
            return argument == "msg" or (
                function in ("assertTrue", "assertFalse") and argument == "1"
            )
        return function.endswith("Error")

    def _twin(self, written: str) -> str:
        name = written.replace("\\", "")
        found = twin(name, self.options.torch_npu)
        if not found or not found.new.startswith("torch."):
            return written
        new = found.new + name[len(found.old) :]
        return new.replace(".", "\\.") if "\\" in written else new
