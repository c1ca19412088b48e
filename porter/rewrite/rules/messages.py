"""Text that a test expects: error messages, reprs and printed graphs."""

import re
from operator import methodcaller

import libcst as cst

from porter.cuda_words import FAMILY, respell
from porter.rewrite import phrases
from porter.rewrite.npu_names import twin, variable_twin
from porter.rewrite.rule import TextRule, lacking
from porter.rewrite.site import FIELD, RuleNote, Traits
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
_REGEX = re.compile(r"(?i)regex|pattern|match|^raises|^warns")
_PATTERNS = {re.compile(pattern): new for pattern, new in messages.TWIN_PATTERNS.items()}
_NO_WARNING = re.compile(messages.NO_WARNING)
_DEVICE = re.compile(r"\b(?:cuda|CUDA|nccl|NCCL)\b")
_ANY_DEVICE = "text that does not depend on the device"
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
        text = updated_node.raw_value
        if option := next((each for each in messages.OPTIONS if each in text), None):
            return self.note_mentions(updated_node, lacking("", f"the allocator option {option}"))
        if _NO_WARNING.search(text):
            return self.note_mentions(updated_node, lacking("", "CUDA's deprecation warning"))
        node = self.substitute(updated_node, _NAME, self._twin)
        node = self.substitute(node, _VARIABLE, self._variable)
        node = self.substitute(node, _RESPELLED, messages.TWINS.__getitem__)
        node = self.substitute(node, _PRINTED, respell)
        if _EXPECTING.search(self.function) or _EXPECTED.search(site.argument):
            return self._expected(node)
        if site.use == "compared":
            node = self.substitute_in_context(node, _DEVICE, _known_phrase)
        return self.keep(node, _ANY_DEVICE)

    def _expected(self, node: cst.SimpleString) -> cst.SimpleString:
        if _REGEX.search(self.function + self.site.argument):
            for pattern, new in _PATTERNS.items():
                node = self.substitute_in_context(node, pattern, methodcaller("expand", new))
        count = len(self.notes)
        node = self.substitute_in_context(node, _DEVICE, _as_torch_npu_words_it)
        self.notes[count:] = [note._replace(expected=True) for note in self.notes[count:]]
        text = node.raw_value
        denied = "not" in self.function.lower() or self.function == "assertFalse"
        if denied or not FAMILY.search(_ANYWHERE.sub("", text)):
            return self.keep(node, _ANY_DEVICE)
        # With alternatives, another may match.
        if (found := _ONLY_CUDA.search(text)) and "|" not in text:
            note = lacking("", f"CUDA's text '{found[0]}'", optional=True)
        else:
            note = RuleNote("reported", "", "torch_npu may word this differently")
        return self.note_mentions(node, note._replace(expected=True))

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

    def _variable(self, name: str) -> str:
        return variable_twin(name, self.options.torch_npu) or name

    def _twin(self, written: str) -> str:
        name = written.replace("\\", "")
        found = twin(name, self.options.torch_npu)
        if not found or not found.new.startswith("torch."):
            return written
        new = messages.PRINTED_AS.get(name) or found.new + name[len(found.old) :]
        return new.replace(".", "\\.") if "\\" in written else new


def _known_phrase(found: re.Match[str]) -> str:
    """The name of a device or a backend, as torch_npu spells it between the words beside it."""
    return phrases.npu_spelling(phrases.around(found.string, *found.span())) or found[0]


def _as_torch_npu_words_it(found: re.Match[str]) -> str:
    """The name of a device or a backend, in a message that a test expects."""
    line, start = found.string, found.start()
    if any(each.start() <= start < each.end() for each in _ANYWHERE.finditer(line)):
        return found[0]
    return respell(found[0]) if _WORD.match(line, start) else _known_phrase(found)
