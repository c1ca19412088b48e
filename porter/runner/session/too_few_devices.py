"""Tells how many devices a test asks for, when the simulator has given it too few."""

import contextlib
import inspect
import re

from porter.results.outcomes import Result

_MOST_GUESSED = 8  # for a test that names no number. Upstream's largest machines have so many.
_WORDS = {"two": 2, "three": 3, "four": 4, "six": 6, "eight": 8}
_DEVICE = r"(?:gpu|npu|device|accelerator|card)"
_DEVICES = rf"{_DEVICE}s\b"
_ASKS = r"(?:need\w*|requir\w*|least|than|[<>]=?)"
_NUMBER_IN_REASON = re.compile(
    rf"{_ASKS} ?(\d+|{'|'.join(_WORDS)})\+? (?:or more )?(?:[a-z]+ )?{_DEVICES}"
    rf"|{_DEVICE}[ _]count\W{{0,3}}[<>]=? ?(\d+)",
    re.IGNORECASE,
)
_VAGUE_REASON = re.compile(
    rf"(?:not enough|insufficient|too few|needs? more|requires? more) (?:\w+ ){{0,2}}{_DEVICES}",
    re.IGNORECASE,
)
_MISSING_DEVICE = re.compile(r"Invalid device id (\d+), the valid range")
_VAGUE_ERROR = re.compile(r"invalid device (id|ordinal|index)|needs an NPU of its own", re.I)
_DTENSOR = "torch.testing._internal.distributed._tensor.common_dtensor"


def by_skip(reason: str, given: int) -> int:
    """Each function returns 0 if more devices would not help."""
    found = (word.lower() or number for word, number in _NUMBER_IN_REASON.findall(reason))
    if numbers := [_WORDS.get(each) or int(each) for each in found]:
        return max(numbers) if max(numbers) > given else 0
    return _guess(given + 1) if _VAGUE_REASON.search(reason) else 0


def by_failure(failure: Result, given: int) -> int:
    text = f"{failure.message}\n{failure.detail}"
    if numbers := [int(number) + 1 for number in _MISSING_DEVICE.findall(text)]:
        return _guess(max(given + 1, *numbers))
    return _guess(given + 1) if _VAGUE_ERROR.search(text) else 0


def by_world_size(case: object, given: int) -> int:
    """DTensor's test bases take the CPU if there are more ranks than devices, and say nothing."""
    choice = getattr(inspect.getattr_static(case, "device_type", None), "fget", None)
    with contextlib.suppress(Exception):  # the test's own properties
        if choice and choice.__module__ == _DTENSOR and choice(case) == "cpu":
            ranks = int(case.world_size)  # type: ignore[attr-defined]
            return ranks if ranks > given else 0
    return 0


def _guess(count: int) -> int:
    return count if count <= _MOST_GUESSED else 0
