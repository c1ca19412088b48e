"""The dispatcher knows an NPU as PrivateUse1, in its enums and in strings."""

import re
from itertools import pairwise

from porter.rewrite.rule import NameRule, TextRule
from porter.rewrite.site import Note
from porter.rewrite.tables.names import DISPATCH_KEYS, ENUMS

_DISPATCHING = re.compile(r"(?i)impl|dispatch|library|fallback|kernel|key|backend|device_list")


class EnumMembers(NameRule):
    kinds = ("name",)

    def rename(self) -> str | None:
        parts = self.site.name.split(".")
        for enum, key in pairwise(parts):
            if parts[0] == "torch" and enum in ENUMS and key in DISPATCH_KEYS:
                return self.rewrite(self.site.code.replace(f".{key}", f".{DISPATCH_KEYS[key]}"))
        return None


class KeyStrings(TextRule):
    kinds = ("string",)

    def reword(self, text: str) -> str:
        # "CUDA" alone is also a word, and a part of class names.
        clear = text != "CUDA" or _DISPATCHING.search(self.function + self.site.argument)
        if text in DISPATCH_KEYS and self.function == "parametrize":
            return self.settle(
                text, Note("reported", "", "a dispatch key that is part of a test id")
            )
        if text in DISPATCH_KEYS and clear:
            return self.substitute(re.compile(r"\w+"), DISPATCH_KEYS.__getitem__, text)
        if text == "CUDA" and self.site.use != "reason":
            return self.settle(text, Note("reported", "", "may be a dispatch key or a device type"))
        return text
