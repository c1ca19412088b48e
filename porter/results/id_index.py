"""Finds the entries that name a test, in a time that does not grow with their number."""

import re
from collections import defaultdict
from fnmatch import fnmatchcase
from typing import Generic, TypeVar

from porter.syntax.test_ids import npu_spelling, split_all, with_parents

T = TypeVar("T")

# `test_add_npu (__main__.TestFooPRIVATEUSE1)`, the keys of Ascend's disabled-tests file.
ASCEND_FORM = re.compile(r"((?!test/)[^*|\s][^|]*?) +\(([^|()]*)\)")
# What torch's remove_device_and_dtype_suffixes takes off: a dtype, and a device only before one.
_SUFFIX = re.compile(
    r"(_cpu|_npu)?_(uint8|int(8|16|32|64)|b?float16|float(32|64)|bool|complex(64|128))$"
)
_GRAM = 8


def ascend_classes(dotted: str) -> tuple[str, str]:
    """The two ways in which the name of a class that an Ascend key disables may begin."""
    name = dotted.rpartition(".")[2]
    if "PRIVATEUSE1" in name:
        return name, name.replace("PRIVATEUSE1", "NPU")
    return name, name.replace("NPU", "PRIVATEUSE1")


class Index(Generic[T]):
    def __init__(self) -> None:
        self._exact: dict[str, list[T]] = defaultdict(list)
        self._by_method: dict[str, list[tuple[tuple[str, str], T]]] = defaultdict(list)
        self._by_gram: dict[str, list[tuple[list[str], str, T]]] = defaultdict(list)

    def add(self, name: str, value: T, *, literal: bool) -> None:
        if found := ASCEND_FORM.fullmatch(name):
            self._by_method[found[1]].append((ascend_classes(found[2]), value))
            return
        name = npu_spelling(name)
        if literal or not ("*" in name or "?" in name):
            self._exact[name].append(value)
        else:
            # A pattern is filed under the least used piece of its fixed text.
            fixed = sorted(re.split(r"[*?]", name), key=len, reverse=True)
            grams = [gram for text in fixed for gram in _grams(text)]
            rarest = min(grams, key=lambda gram: len(self._by_gram.get(gram, ())), default="")
            self._by_gram[rarest].append((fixed, name.replace("[", "[[]"), value))

    def find(self, test_id: str) -> list[T]:
        """An id or pattern names a test, or its function, class or file."""
        test_id = npu_spelling(test_id)
        parts, names = split_all(test_id)[0], with_parents(test_id)
        found = [value for name in names for value in self._exact.get(name, ())]
        if len(parts) > 2:
            for method in dict.fromkeys([parts[-1], _SUFFIX.sub("", parts[-1])]):
                candidates = self._by_method.get(method, ())
                found += [value for starts, value in candidates if parts[-2].startswith(starts)]
        for gram in dict.fromkeys([*_grams(test_id), ""]) if self._by_gram else ():
            for fixed, pattern, value in self._by_gram.get(gram, ()):
                # Most are ruled out without the cost of compiling them.
                if fixed[0] in test_id and any(fnmatchcase(name, pattern) for name in names):
                    found.append(value)
        return found


def _grams(text: str) -> list[str]:
    return [text[start : start + _GRAM] for start in range(len(text) - _GRAM + 1)]
