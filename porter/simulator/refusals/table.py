"""The table of what each operator's kernel takes. scripts/make_operator_table.py makes it."""

import csv
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path

PATH = Path(__file__).with_name("operators.tsv")
COLUMNS = ("operators", "chips", "kernel", "parameter", "dtypes", "max_rank", "formats", "source")
# After an operator's name, for its calls whose first argument is a number: `torch.add(2, x)`.
WITH_NUMBER = "@number"
CHIPS = ("910A", "A2", "A3", "310P")
# Each dtype's name in torch's Python, in its C++ and in CANN. Others are never refused.
DTYPES = {
    "float32": ("Float", "DT_FLOAT"),
    "float16": ("Half", "DT_FLOAT16"),
    "bfloat16": ("BFloat16", "DT_BFLOAT16"),
    "float64": ("Double", "DT_DOUBLE"),
    "int8": ("Char", "DT_INT8"),
    "int16": ("Short", "DT_INT16"),
    "int32": ("Int", "DT_INT32"),
    "int64": ("Long", "DT_INT64"),
    "uint8": ("Byte", "DT_UINT8"),
    "uint16": ("UInt16", "DT_UINT16"),
    "uint32": ("UInt32", "DT_UINT32"),
    "uint64": ("UInt64", "DT_UINT64"),
    "bool": ("Bool", "DT_BOOL"),
    "complex32": ("ComplexHalf", "DT_COMPLEX32"),
    "complex64": ("ComplexFloat", "DT_COMPLEX64"),
    "complex128": ("ComplexDouble", "DT_COMPLEX128"),
    "float8_e4m3fn": ("Float8_e4m3fn", "DT_FLOAT8_E4M3FN"),
    "float8_e5m2": ("Float8_e5m2", "DT_FLOAT8_E5M2"),
}


@dataclass(frozen=True)
class Limit:
    """What one parameter of an aclnn kernel takes."""

    kernel: str
    parameter: str
    dtypes: frozenset[str]
    max_rank: int | None
    formats: tuple[str, ...]
    source: str


@cache
def load(chip: str, path: Path = PATH) -> dict[str, dict[str, Limit]]:
    """The limits on a chip family, by aten operator (`add.Tensor`) and by its argument."""
    limits: dict[str, dict[str, Limit]] = defaultdict(dict)
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            if chip not in row["chips"].split():
                continue
            limit = Limit(
                row["kernel"],
                row["parameter"],
                frozenset(row["dtypes"].split()),
                int(row["max_rank"]) if row["max_rank"] else None,
                tuple(row["formats"].split()),
                row["source"],
            )
            for user in row["operators"].split():
                operator, argument = user.split(":")
                limits[operator][argument] = limit
    return dict(limits)
