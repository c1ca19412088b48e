"""A call of an operator, as native/refusals.h describes it."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from porter.simulator.refusals.table import DTYPES

_PYTHON_NAMES = {in_cpp: name for name, (in_cpp, _) in DTYPES.items()}


@dataclass(frozen=True)
class Operand:
    """A tensor, or the dtype that a factory is asked for."""

    dtype: str
    rank: int = 0
    on_host: bool = False
    is_empty: bool = False
    is_strided: bool = False
    """Its elements are not contiguous."""


@dataclass(frozen=True)
class Call:
    operator: str
    """As the table has it: `add.Tensor`."""
    is_captured: bool
    operands: dict[str, list[Operand]]
    """By argument."""

    @property
    def name(self) -> str:
        return self.operator.partition(".")[0]


def parse(description: str, argument_names: Callable[[str, str], list[str]]) -> Call:
    name, overload, is_captured, *values = json.loads(description)
    arguments = zip(argument_names(name, overload), values, strict=True)
    operator = ".".join(filter(None, (name.removeprefix("aten::"), overload)))
    operands = {argument: _operands(argument, value) for argument, value in arguments}
    return Call(operator, is_captured, operands)


def _operands(argument: str, value: Any) -> list[Operand]:
    if isinstance(value, list):
        return [
            Operand(_PYTHON_NAMES.get(dtype, dtype), rank, "h" in flags, "e" in flags, "s" in flags)
            for dtype, rank, flags in value
        ]
    return [Operand(_PYTHON_NAMES.get(value, value))] if argument == "dtype" and value else []
