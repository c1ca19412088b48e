"""The dispatcher knows an NPU as PrivateUse1, in its enums and in strings."""

import re

import libcst as cst

from porter.rewrite.rule import NameRule, TextRule
from porter.rewrite.tables.names import DISPATCH_KEYS, ENUMS

_DISPATCHING = re.compile(r"(?i)impl|dispatch|library|fallback|kernel|key|backend|device_list")
_WORD = re.compile(r"\w+")


class DispatchKeyMembers(NameRule):
    kinds = ("name",)

    def leave_Attribute(
        self, original_node: cst.Attribute, updated_node: cst.Attribute
    ) -> cst.Attribute:
        for start, name in self.starts(updated_node):
            match start, name.split("."):
                case cst.Attribute(), ["torch", *_, enum, key] if enum in ENUMS:
                    if key in DISPATCH_KEYS:
                        self.note_rewritten()
                        return updated_node.with_deep_changes(
                            start, attr=cst.Name(DISPATCH_KEYS[key])
                        )
        return updated_node


class DispatchKeyStrings(TextRule):
    kinds = ("string",)

    def leave_SimpleString(
        self, original_node: cst.SimpleString, updated_node: cst.SimpleString
    ) -> cst.SimpleString:
        key = updated_node.raw_value
        if key not in DISPATCH_KEYS:
            return updated_node
        if self.function == "parametrize":
            return self.report(updated_node, "a dispatch key that is part of a test id")
        # "CUDA" alone is also a word, and a part of class names.
        if key != "CUDA" or _DISPATCHING.search(self.function + self.site.argument):
            return self.substitute(updated_node, _WORD, DISPATCH_KEYS.__getitem__)
        if self.site.use == "reason":
            return updated_node
        return self.report(updated_node, "may be a dispatch key or a device type")
