"""The table of what each Ascend operator takes. scripts/make_operator_table.py makes it."""

import csv
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path

PATH = Path(__file__).with_name("operators.tsv")
COLUMNS = ("operator", "parameters", "chips", "dtypes", "max_rank", "source")
CHIPS = ("910A", "A2", "A3", "310P")
# Each dtype's name in torch, and its `aclDataType` and name in CANN. Others are never refused.
DTYPES = {
    "float32": (0, "DT_FLOAT"),
    "float16": (1, "DT_FLOAT16"),
    "bfloat16": (27, "DT_BFLOAT16"),
    "float64": (11, "DT_DOUBLE"),
    "int8": (2, "DT_INT8"),
    "int16": (6, "DT_INT16"),
    "int32": (3, "DT_INT32"),
    "int64": (9, "DT_INT64"),
    "uint8": (4, "DT_UINT8"),
    "uint16": (7, "DT_UINT16"),
    "uint32": (8, "DT_UINT32"),
    "uint64": (10, "DT_UINT64"),
    "bool": (12, "DT_BOOL"),
    "complex32": (33, "DT_COMPLEX32"),
    "complex64": (16, "DT_COMPLEX64"),
    "complex128": (17, "DT_COMPLEX128"),
    "float8_e4m3fn": (36, "DT_FLOAT8_E4M3FN"),
    "float8_e5m2": (35, "DT_FLOAT8_E5M2"),
}


@dataclass(frozen=True)
class Limit:
    """What one parameter of an operator takes."""

    parameter: str
    dtypes: frozenset[str]
    max_rank: int | None
    source: str


@cache
def load(chip: str, path: Path = PATH) -> dict[str, dict[int, Limit]]:
    """The limits on a chip family, by operator and by the position of its parameter.

    A position does not count parameters of type `float` or `double`.
    """
    limits: dict[str, dict[int, Limit]] = defaultdict(dict)
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            if chip not in row["chips"].split():
                continue
            dtypes = frozenset(row["dtypes"].split())
            max_rank = int(row["max_rank"]) if row["max_rank"] else None
            for parameter in row["parameters"].split():
                position, name = parameter.split(":")
                limit = Limit(name, dtypes, max_rank, row["source"])
                limits[row["operator"]][int(position)] = limit
    return dict(limits)
