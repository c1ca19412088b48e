"""Decides whether an Ascend operator refuses a call: by the table, and by rules for all of them."""

from typing import NamedTuple

from porter.simulator.refusals import errors, table
from porter.simulator.refusals.errors import Prediction
from porter.simulator.refusals.table import DTYPES, Limit

MAX_RANK = 8
# By their code in ops-math, these cast a float result into an integer tensor. torch refuses that.
CASTS_RESULT = {
    *("aclnnXLogYTensor", "aclnnInplaceXLogYTensor", "aclnnInplaceAtan2"),
    *("aclnnFmodTensor", "aclnnInplaceFmodTensor", "aclnnFmodScalar", "aclnnInplaceFmodScalar"),
    *("aclnnAddr", "aclnnInplaceAddr"),
}

_WITHOUT_BFLOAT16 = ("910A", "310P")
_RANK_RULE = f"the rule that no aclnn operator takes more than {MAX_RANK} dimensions"
_BFLOAT16_RULE = "the rule that chips before A2 have no bfloat16"


class Operand(NamedTuple):
    """A tensor that torch_npu gives to an operator."""

    position: int
    dtype: str
    rank: int


def refusal(operator: str, operands: list[Operand], chip: str) -> Prediction | None:
    if operator == "aclnnInplaceCopy" and (found := _of_float8_copy(operands)):
        return found
    limits = table.load(chip).get(operator, {})
    limited = [(each, limits[each.position]) for each in operands if each.position in limits]
    for operand, limit in limited:
        if found := _of_dtype(operator, operand.dtype, limit, chip):
            return found
    for operand, limit in limited:
        if operand.rank > MAX_RANK and operator.startswith("aclnn"):
            detail = f"The {limit.parameter} tensor cannot be larger than {MAX_RANK} dimensions."
            source = limit.source if limit.max_rank == MAX_RANK else _RANK_RULE
            return _bad_parameter(operator, detail, source)
    return None


def _bad_parameter(operator: str, detail: str, source: str) -> Prediction:
    if operator.startswith("aclnn"):
        return Prediction(f"AclNN_Parameter_Error(EZ1001): {detail}", source)
    return Prediction(f"Operator {operator}: {detail}", source, errors.NOT_COMPILED)


def _of_float8_copy(sides: list[Operand]) -> Prediction | None:
    dtypes = {side.dtype for side in sides}
    if len(dtypes) < 2 or not any(dtype.startswith("float8") for dtype in dtypes):
        return None
    detail = f"The chip has no kernel that casts between {' and '.join(sorted(dtypes))}."
    source = "ops-math/math/cast/docs/aclnnCast.md and Ascend/pytorch issue 100"
    return Prediction(detail, source, errors.INNER_ERROR)


def _of_dtype(operator: str, dtype: str, limit: Limit, chip: str) -> Prediction | None:
    taken = limit.dtypes - {"bfloat16"} if chip in _WITHOUT_BFLOAT16 else limit.dtypes
    if dtype in taken or dtype not in DTYPES:
        return None
    listed = "".join(f"{in_cann}," for name, (_, in_cann) in DTYPES.items() if name in taken)
    detail = (
        f"Tensor {limit.parameter} not implemented for {DTYPES[dtype][1]}, "
        f"should be in dtype support list [{listed}]."
    )
    source = _BFLOAT16_RULE if dtype in limit.dtypes else limit.source
    return _bad_parameter(operator, detail, source)
