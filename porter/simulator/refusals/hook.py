"""Connects the predictions to the boxed kernel, which asks once for each kind of call."""

import atexit
import ctypes
import threading

import torch

from porter.simulator.refusals import calls, predict
from porter.simulator.refusals.errors import Prediction

chip: str | None = None
"""The chip family whose refusals are predicted, or None if none are."""

_last = threading.local()


def install(native: ctypes.CDLL, family: str) -> None:
    global chip
    chip = family
    native.porter_predict_with(_answer)
    atexit.register(native.porter_predict_with, None)  # other threads may outlive the interpreter


def refuse(refusal: Prediction) -> None:
    """For kernels that are written in Python. Raises, unless predictions are off."""
    if chip:
        raise RuntimeError(refusal.text(chip))


@ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)
def _answer(description: bytes) -> int | None:
    """`Refusals::Predict` of native/refusals.h."""
    assert chip
    call = calls.parse(description.decode(), _argument_names)
    refusal = predict.refusal(call, chip)
    if not refusal and not predict.is_known(call, chip):
        return None
    # The caller copies the text after this function has returned.
    _last.answer = ctypes.create_string_buffer(refusal.text(chip).encode() if refusal else b"")
    return ctypes.addressof(_last.answer)


def _argument_names(name: str, overload: str) -> list[str]:
    return [argument.name for argument in torch._C._get_schema(name, overload).arguments]
