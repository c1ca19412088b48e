"""The errors of refused calls, in the words that torch_npu and CANN use for them."""

from dataclasses import dataclass

# Of aclnnStatus.
_BAD_PARAMETER, _INNER_ERROR = 161002, 561103


@dataclass(frozen=True)
class Prediction:
    """That an NPU refuses a call."""

    error: str
    """What hardware says."""
    source: str

    def text(self, chip: str) -> str:
        return (
            f"{self.error}\nPredicted by porter's simulator for {chip}, from {self.source}. "
            "Set PORTER_SIM_LIMITS=off to run it anyway."
        )


def bad_parameter(operator: str, kernel: str, detail: str, source: str) -> Prediction:
    failed = _kernel_failed(operator, kernel, _BAD_PARAMETER)
    return Prediction(f"{failed}\nAclNN_Parameter_Error(EZ1001): {detail}", source)


def inner_error(operator: str, kernel: str, detail: str, source: str) -> Prediction:
    """A kernel accepts its parameters, and then finds that it has no code for them."""
    return Prediction(f"{_kernel_failed(operator, kernel, _INNER_ERROR)}\n{detail}", source)


def not_capturable(source: str) -> Prediction:
    return Prediction(
        "Cannot call NPUGeneratorImpl::philox_engine_inputs during NPU graph capture.\n"
        "[ERROR] ERR00007 PTA feature not supported",
        source,
    )


def _kernel_failed(operator: str, kernel: str, code: int) -> str:
    return (
        f"{operator} NPU function error: call {kernel} failed, error code is {code}\n"
        "[ERROR] ERR00100 PTA call acl api failed."
    )
