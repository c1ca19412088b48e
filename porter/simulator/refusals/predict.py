"""Decides whether an NPU refuses a call: by the table, and by rules that hold for all operators."""

import re

from porter.simulator.refusals import errors, table
from porter.simulator.refusals.calls import Call, Operand
from porter.simulator.refusals.errors import Prediction
from porter.simulator.refusals.table import DTYPES, Limit

MAX_RANK = 8

_WITHOUT_BFLOAT16 = ("910A", "310P")
_RANK_RULE = f"the rule that no aclnn kernel takes more than {MAX_RANK} dimensions"
_BFLOAT16_RULE = "the rule that chips before A2 have no bfloat16"
# These take their seed and offset as numbers, so each replay would draw the same values.
_NOT_CAPTURABLE = re.compile(
    r"(bernoulli|randperm|rrelu_with_noise)_?(\..*)?|normal\.(Tensor|float_Tensor).*"
)


def is_known(call: Call, chip: str) -> bool:
    return call.operator in table.load(chip)


def refusal(call: Call, chip: str) -> Prediction | None:
    if call.is_captured and _NOT_CAPTURABLE.fullmatch(call.operator):
        return errors.not_capturable("the random operators of op-plugin")
    if call.name == "copy_" and _needs_no_kernel(call):
        return None
    if call.name in ("copy_", "clone") and (found := _of_float8_copy(call)):
        return found
    limited = [
        (operand, limit)
        for argument, limit in _limits(call, chip).items()
        for operand in call.operands.get(argument, ())
        if not operand.on_host  # torch_npu passes it as a number, or copies it first
    ]
    for operand, limit in limited:
        if found := _of_dtype(call, operand.dtype, limit, chip):
            return found
    for operand, limit in limited:
        if operand.rank > MAX_RANK:
            detail = f"The {limit.parameter} tensor cannot be larger than {MAX_RANK} dimensions."
            source = limit.source if limit.max_rank == MAX_RANK else _RANK_RULE
            return errors.bad_parameter(call.name, limit.kernel, detail, source)
    return None


def _limits(call: Call, chip: str) -> dict[str, Limit]:
    limits = table.load(chip)
    if any(operand.on_host for operand in call.operands.get("self", ())):
        return limits.get(call.operator + table.WITH_NUMBER) or limits.get(call.operator, {})
    return limits.get(call.operator, {})


def _sides(call: Call) -> list[Operand]:
    return [*call.operands["self"], *call.operands.get("src", ())]


def _needs_no_kernel(copy: Call) -> bool:
    """A copy to or from the host needs a kernel only if the device's side is not contiguous."""
    sides = _sides(copy)
    if sides[0].is_empty:
        return True
    return any(side.on_host for side in sides) and not any(
        side.is_strided and not side.on_host for side in sides
    )


def _of_float8_copy(copy: Call) -> Prediction | None:
    dtypes = {side.dtype for side in _sides(copy) if not side.on_host}
    if len(dtypes) < 2 or not any(dtype.lower().startswith("float8") for dtype in dtypes):
        return None
    detail = f"The chip has no kernel that casts between {' and '.join(sorted(dtypes))}."
    source = "ops-math/math/cast/docs/aclnnCast.md and Ascend/pytorch issue 100"
    return errors.inner_error(copy.name, "aclnnInplaceCopy", detail, source)


def _of_dtype(call: Call, dtype: str, limit: Limit, chip: str) -> Prediction | None:
    taken = limit.dtypes - {"bfloat16"} if chip in _WITHOUT_BFLOAT16 else limit.dtypes
    if dtype in taken or dtype not in DTYPES:
        return None
    listed = "".join(f"{in_cann}," for name, (_, in_cann) in DTYPES.items() if name in taken)
    detail = (
        f"Tensor {limit.parameter} not implemented for {DTYPES[dtype][1]}, "
        f"should be in dtype support list [{listed}]."
    )
    source = _BFLOAT16_RULE if dtype in limit.dtypes else limit.source
    return errors.bad_parameter(call.name, limit.kernel, detail, source)
