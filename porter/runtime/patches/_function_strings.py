"""Changes the strings in a function of torch that names its devices and backends one by one.

The function then treats the NPU as it treated another accelerator, with no copy of its code here.
"""

from collections.abc import Mapping
from types import CodeType
from typing import Any

from porter.runtime.patch_use import note_use


def has_string(function: Any, word: str) -> bool:
    constants = function.__code__.co_consts
    groups = (each for each in constants if isinstance(each, tuple | frozenset))
    return word in constants or any(word in group for group in groups)


def npu_word(module: str) -> str:
    """The string "npu". A comparison that finds it equal is a use of the patch in `module`."""

    class Word(str):
        __hash__ = str.__hash__

        def __eq__(self, other: object) -> bool:
            if is_equal := other == "npu":
                note_use(module)
            return is_equal

        def __ne__(self, other: object) -> bool:
            return not self == other

    return Word("npu")


def replace_strings(function: Any, words: Mapping[str, str]) -> None:
    """Replace whole strings in its body, its inner functions and its defaults."""

    def change(value: Any) -> Any:
        if isinstance(value, CodeType):
            return value.replace(co_consts=tuple(map(change, value.co_consts)))
        if isinstance(value, tuple | frozenset):
            return type(value)(map(change, value))
        return words.get(value, value) if isinstance(value, str) else value

    function.__code__ = change(function.__code__)
    if function.__defaults__:
        function.__defaults__ = tuple(map(change, function.__defaults__))
