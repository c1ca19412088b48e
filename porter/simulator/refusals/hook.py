"""Connects the predictions to the stand-in operators, which ask once for each kind of call."""

import atexit
import ctypes
import threading

from porter.hidden_frames import hidden_from_dynamo
from porter.simulator.refusals import predict, table
from porter.simulator.refusals.errors import Prediction
from porter.simulator.refusals.predict import Operand

chip: str | None = None
"""The chip family whose refusals are predicted, or None if none are."""

_DTYPE_NAMES = {number: name for name, (number, _) in table.DTYPES.items()}
_last = threading.local()


def install(native: ctypes.CDLL, family: str) -> None:
    global chip
    chip = family
    native.porter_predict_with(_answer)
    atexit.register(native.porter_predict_with, None)  # other threads may outlive the interpreter


def refuse(operator: str, refusal: Prediction) -> None:
    """For kernels that are written in Python. Raises as torch_npu does, if predictions are on."""
    if chip:
        raise RuntimeError(
            f"NPU function error: call {operator} failed, error code is {refusal.code}\n"
            f"[ERROR] ERR00100 PTA call acl api failed.\n{refusal.text(chip)}"
        )


@ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)
@hidden_from_dynamo
def _answer(call: bytes) -> int | None:
    """See `porter_predict_with` in native/host_run.h."""
    assert chip
    operator, *described = call.decode().split()
    operands = [
        Operand(position, _DTYPE_NAMES.get(dtype, ""), rank)
        for position, dtype, rank in (map(int, each.split(",")) for each in described)
    ]
    if operator not in table.load(chip):
        return None
    refusal = predict.refusal(operator, operands, chip)
    answer = f"{refusal.code} {refusal.text(chip)}" if refusal else ""
    if not refusal and operator in predict.CASTS_RESULT:
        answer = "casts"
    # The caller copies the text after this function has returned.
    _last.answer = ctypes.create_string_buffer(answer.encode())
    return ctypes.addressof(_last.answer)
