"""The dtypes that HCCL's reductions take."""

from porter.simulator.refusals.errors import Prediction

_SOURCE = "the document of HcclAllReduce in hicann/hccl"
_COMMON = {"int8", "int32", "float16", "float32"}
_SUMMED = {
    "910A": _COMMON | {"int64"},
    "310P": _COMMON | {"int16"},
    "A2": _COMMON | {"int16", "int64", "bfloat16"},
    "A3": _COMMON | {"int16", "int64", "bfloat16"},
}


def refusal(reduction: str, dtype: str, chip: str) -> Prediction | None:
    """`reduction` is sum, prod, max or min."""
    if chip not in _SUMMED:
        return None
    taken = _SUMMED[chip]
    if reduction == "prod" or (chip == "310P" and reduction != "sum"):
        taken = taken - {"int16", "bfloat16"}
    if dtype in taken:
        return None
    listed = ", ".join(sorted(taken))
    return Prediction(
        f"The reduction {reduction} does not support {dtype}, only {listed}.", _SOURCE
    )
