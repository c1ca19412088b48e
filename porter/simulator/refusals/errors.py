"""The errors of refused calls, in the words that CANN uses for them."""

from dataclasses import dataclass

BAD_PARAMETER = 161002
INNER_ERROR = 561103  # an operator accepts its parameters, and then has no code for them
NOT_COMPILED = 500002  # for an operator of the older `aclop` path


@dataclass(frozen=True)
class Prediction:
    """That an NPU refuses a call."""

    error: str
    """What CANN says. torch_npu puts the operator and the code before it."""
    source: str
    code: int = BAD_PARAMETER

    def text(self, chip: str) -> str:
        return (
            f"{self.error}\nPredicted by porter's simulator for {chip}, from {self.source}. "
            "Set PORTER_SIM_LIMITS=off to run it anyway."
        )
