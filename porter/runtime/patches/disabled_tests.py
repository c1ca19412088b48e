"""The harness matches the keys of DISABLED_TESTS_FILE and SLOW_TESTS_FILE by class name, so a key
with TestXPRIVATEUSE1 misses TestXNPU. It also skips a test on every chip if its tag names one.

The keys match as they do after `import torch_npu.testing`, which ported files leave out.
"""

import functools
import sys
import unittest
from collections.abc import Mapping
from typing import Any

import torch

from porter.results.id_index import Index

AFTER = "torch.testing._internal.common_utils"
_ASCEND_TAGS = ("", "910A", "A2")


def probe() -> str | None:
    check = sys.modules[AFTER].check_if_enable
    if check.__module__ == AFTER and not hasattr(check, "__wrapped__"):
        return "check_if_enable takes TestXPRIVATEUSE1 and TestXNPU for different classes"
    return None


def fix() -> None:
    harness: Any = sys.modules[AFTER]
    check = harness.check_if_enable
    disabled, slow = _Lookup(), _Lookup()

    @functools.wraps(check)
    def check_if_enable(test: Any) -> None:
        """Shows the harness only this test's entries, under a key that it matches."""
        lists = harness.disabled_tests_dict, harness.slow_tests_dict
        owner, name = type(test).__name__, test._testMethodName
        values = [value for value in disabled.find(lists[0], owner, name) if _holds_here(value)]
        if values and " " in name:  # the harness splits a key at its spaces
            raise unittest.SkipTest(f"Test is disabled: {values[0][0]}")
        harness.disabled_tests_dict = {
            f"{name} (entry{number}.{owner})": (value[0], _platforms(value))
            for number, value in enumerate(values)
        }
        harness.slow_tests_dict = {
            f"{name} (.{owner})": v for v in slow.find(lists[1], owner, name)
        }
        try:
            check(test)
        finally:
            harness.disabled_tests_dict, harness.slow_tests_dict = lists

    harness.check_if_enable = check_if_enable


class _Lookup:
    """An index of one list. `run_tests` may replace the list after the harness is imported."""

    def __init__(self) -> None:
        self._listed: Mapping[str, Any] = {}
        self._size = 0
        self._index = Index[Any]()

    def find(self, listed: Mapping[str, Any], owner: str, name: str) -> list[Any]:
        if not listed:
            return []
        if listed is not self._listed or len(listed) != self._size:
            from porter.results.disabled_list import entry_for

            self._listed, self._size, self._index = listed, len(listed), Index()
            for key, value in listed.items():
                if entry := entry_for(key, "", []):
                    self._index.add(entry.test, value, literal=True)
        return self._index.find(f"::{owner}::{name}")


def _holds_here(value: Any) -> bool:
    from porter.results.disabled_list import entry_for
    from porter.results.outcomes import Place

    if not isinstance(value, list | tuple) or len(value) < 2:
        return False  # torch_npu ignores such an entry
    entry = entry_for("test (Class)", "", value[1] or [])
    if entry is None or not entry.where.chips:
        return entry is not None
    return entry.where.holds(Place("npu", torch.npu.get_device_name(0)))


def _platforms(value: Any) -> list[str]:
    """The tags that are left for the harness to judge, such as `rocm`."""
    tags = [value[1]] if isinstance(value[1], str) else value[1] or []
    return [tag for tag in tags if tag not in _ASCEND_TAGS]
