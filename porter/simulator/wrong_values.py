"""Has the kernels give wrong values, to find out whether a test notices. Imports no torch."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager

from porter.errors import PorterError

VARIABLE = "PORTER_SIM_WRONG"
OFF = "off"
WATCHED = "none"  # all values are right, and notes say what the test computes and reads
COMPUTED = "computed"  # the numbers that kernels compute from other tensors are wrong
ALL = "all"  # so are masks, and the data that kernels make or copy to the device
_LEVELS = (OFF, WATCHED, COMPUTED, ALL)  # as in wrong_values.h

_native: ctypes.CDLL | None = None
_level = OFF  # kept here, because a test may clear the environment
_is_paused = False


def level() -> str:
    text = os.environ.get(VARIABLE, "").strip().lower() or OFF
    if text not in _LEVELS:
        raise PorterError(f"{VARIABLE} is {text!r}. Set it to {COMPUTED}, {ALL} or {OFF}.")
    return text


def install(native: ctypes.CDLL) -> None:
    global _native, _level
    if level() != OFF:
        _native, _level = native, level()
        pause(_is_paused)


def pause(is_paused: bool = True) -> None:
    global _is_paused
    _is_paused = is_paused
    if _native:
        _native.porter_give_wrong_values(_LEVELS.index(OFF if is_paused else _level))


@contextmanager
def resumed() -> Iterator[None]:
    pause(False)
    try:
        yield
    finally:
        pause()
