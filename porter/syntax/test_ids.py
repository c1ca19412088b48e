"""Splits, joins and respells a test's id, such as `test/test_foo.py::TestFooNPU::test_add_npu`.

The names in a file's outline, such as `TestFoo::test_add`, have the same form without the file.
"""

import re
from collections.abc import Iterable

SEPARATOR = "::"
# `instantiate_device_type_tests` puts one after a class in capitals, and after each of its tests.
_DEVICES = "cpu|npu|meta|privateuse1|cuda|xpu"
_CLASS_SUFFIX = rf"(?:{_DEVICES.upper()})$"
_TEST_SUFFIX = rf"_(?:{_DEVICES})(?:_|$)"


def join_id(*parts: str) -> str:
    """The id that these parts make, leaving out those that are empty."""
    return SEPARATOR.join(filter(None, parts))


def split_first(name: str) -> tuple[str, str]:
    """The file and the test of an id, or the class and the method of a test."""
    first, _, rest = name.partition(SEPARATOR)
    return first, rest


def first_part(name: str) -> str:
    return split_first(name)[0]


def split_all(name: str) -> tuple[list[str], str]:
    """All the parts, and pytest's `[parameters]`, which may hold any text."""
    plain, bracket, parameters = name.partition("[")
    return plain.split(SEPARATOR), bracket + parameters


def class_and_method(name: str) -> tuple[str, str]:
    """The last two parts, without parameters."""
    *_, owner, method = "", *split_all(name)[0]
    return owner, method


def parent(name: str) -> str:
    return name.rpartition(SEPARATOR)[0]


def leaf(name: str) -> str:
    """The last part, without the `#2` that the outline gives a second definition."""
    return name.rpartition(SEPARATOR)[2].partition("#")[0]


def with_parent(name: str, outer: str) -> str:
    """The name that a definition would have in another scope."""
    return join_id(outer, name.rpartition(SEPARATOR)[2])


def enclosing(names: Iterable[str]) -> str:
    """The innermost scope that holds all of these."""
    shared = []
    for parts in zip(*(name.split(SEPARATOR) for name in names), strict=False):
        if len(set(parts)) > 1:
            break
        shared.append(parts[0])
    return join_id(*shared)


def with_parents(name: str) -> list[str]:
    """The name, and then its function, class and file."""
    parts, parameters = split_all(name)
    outer = [SEPARATOR.join(parts[:length]) for length in range(len(parts), 0, -1)]
    return [name, *outer] if parameters else outer


def without_device(running_class: str) -> str:
    return re.sub(_CLASS_SUFFIX, "", running_class)


def is_variant(running: str, defined: str) -> bool:
    """Whether a class or a test has the name that the harness gives `defined` on some device."""
    return bool(re.match(rf"{re.escape(defined)}(?:{_CLASS_SUFFIX}|{_TEST_SUFFIX})", running))


def npu_spelling(name: str) -> str:
    """Without porter, a device-generic class may be called `TestXPRIVATEUSE1` for `TestXNPU`."""
    plain, bracket, parameters = name.partition("[")
    return plain.replace("PRIVATEUSE1", "NPU") + bracket + parameters


def privateuse1_spelling(name: str) -> str:
    """The id that a test of an NPU class may have without porter."""
    return re.sub(r"^([^[]*?)NPU(?=::)", r"\1PRIVATEUSE1", name)


def npu_variant(defined: str) -> str:
    """`TestFooNPU::test_add_npu` for `TestFoo::test_add`."""
    return join_id(f"{parent(defined)}NPU", f"{leaf(defined)}_npu")


def cpu_variant(running: str) -> str:
    """`TestFooCPU::test_add_cpu_int8` for `TestFooNPU::test_add_npu_int8`."""
    return re.sub(r"NPU(::\w+)_npu(?![^\W_])", r"CPU\1_cpu", npu_spelling(running), count=1)
