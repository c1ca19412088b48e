"""Device strings: `"cuda"`, `"cuda:1"`, `f"cuda:{i}"`, `"cuda:%d"`, `"rank:0/cuda:0"`."""

import re

import libcst as cst

from porter.cuda_words import respell
from porter.rewrite.rule import Rule, TextRule
from porter.rewrite.site import FIELD
from porter.rewrite.tables.names import DEVICE_LISTS

# A sharding placement has a rank or a worker before the device.
_DEVICE = rf"(?:[\w:{FIELD}%{{}}]+/(?=cuda:))?(?:cuda|{FIELD})(?::[^\s/,:]*|{FIELD})?"
_DEVICES = re.compile(rf"\s?(?:(?:{_DEVICE}|(?:cpu|xpu|meta|mps)(?::\w+)?)(?:, ?|$))+")
_OTHER = r"cpu|xpu|meta|mps|hpu|xla|mtia"
_SEPARATED = re.compile(rf"(?:cuda|{_OTHER})(?::\d+)?(?:[ |](?:cuda|{_OTHER})(?::\d+)?)+")
# A regular expression whose only words are devices.
_PATTERN = re.compile(rf"(?:cuda|{_OTHER}|\\[a-zA-Z]|[^a-zA-Z_/ ])+")
_IN_PATTERN = re.compile(r"(?:(?<![a-zA-Z])|(?<=\\[bA]))cuda(?![a-z])")
_UPPER_CASE = re.compile(r"CUDA(?=(?::\d*)?$)")
_CUDA = re.compile(r"\bcuda\b")
# Calls whose strings are parts of a path, or the names of parameters and options.
_NAMING = {"Path", "open", "add_argument", "import_module", "find_spec", "importorskip"}
_FAULT_ENTRY = re.compile(r"DecorateInfo|decorate|skip|x?fail(?:_\w+)?|\w*Failure")
_FAULT_TABLE = re.compile(r"(?i)skip|fail")


class DeviceKeywords(Rule):
    """`dict(cpu=1, cuda=2)` is a table by device."""

    kinds = ("keyword",)

    def leave_Arg(self, original_node: cst.Arg, updated_node: cst.Arg) -> cst.Arg:
        is_table = self.site.callee.lower().endswith("dict") and self.site.keywords == ("cpu",)
        match updated_node.keyword:
            case cst.Name(value="cuda") if is_table:
                self.note_rewritten()
                return updated_node.with_changes(keyword=cst.Name("npu"))
        return updated_node


class DeviceStrings(TextRule):
    kinds = ("string",)
    order = 40

    def leave_SimpleString(
        self, original_node: cst.SimpleString, updated_node: cst.SimpleString
    ) -> cst.SimpleString:
        site, text = self.site, updated_node.raw_value
        if site.callee.startswith("re.") and site.argument == "0" and _PATTERN.fullmatch(text):
            return self.substitute(updated_node, _IN_PATTERN, respell)
        if site.use == "compared" and site.argument == "upper" and _UPPER_CASE.match(text):
            return self.substitute(updated_node, _UPPER_CASE, respell)
        names_devices = _DEVICES.fullmatch(text) or _SEPARATED.fullmatch(text)
        if site.use in ("docstring", "member") or not names_devices:
            return updated_node
        is_parameter = (self.function, site.argument) == ("parametrize", "0")
        is_path = site.use == "path" or site.callee.endswith("path.join")
        if is_parameter or is_path or (self.function in _NAMING and site.argument == "0"):
            return self.keep(updated_node, "names a file, a module or a parameter")
        if site.use == "compared" and site.argument in DEVICE_LISTS:
            return self.keep(
                updated_node, "torch's list has no NPU, so CUDA stands for it", harmless=True
            )
        if self.function == "run_tests":  # it takes any other word for a module, and runs nothing
            return self.keep(updated_node, "transfer_to_npu answers it for the NPU", harmless=True)
        # Only a table with a default can do without an entry for the NPU.
        in_table = site.name == "defaultdict" and _FAULT_TABLE.search(site.argument)
        if in_table or _FAULT_ENTRY.fullmatch(self.function):
            return self.report(updated_node, "records a CUDA fault", harmless=True)
        updated_node = self.substitute(updated_node, _CUDA, respell)
        if site.argument == "only_for" or self.function == "onlyOn":
            self.notes = [note._replace(guard="accelerator") for note in self.notes]
        return updated_node
