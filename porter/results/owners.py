"""Whose fault a failure can be, and what the failure's own text says about that."""

import re

from porter.cuda_words import FAMILY
from porter.results import outcomes, signatures
from porter.results.outcomes import Result

ORDER = "order"
UPSTREAM = "upstream-or-version"
PORT = "port"
RUNTIME_PATCH = "runtime-patch"  # followed by the name of the patch
HARDWARE_LIMIT = "predicted-limit"
TORCH_NPU = "torch_npu"
UNKNOWN = "unknown"

_PREDICTED = re.compile(r"Predicted by porter[^\n]*?(?=\. Set PORTER|\n|$)")
_WRONG_WORDS = re.compile(r'"(.*)" does not match "(.*)', re.DOTALL)
_DEVICE_WORD = re.compile(rf"{FAMILY.pattern}|(?<![a-z])(npu|gpu|hccl)|privateuse1?", re.IGNORECASE)
_CUDA_IS_LEFT = re.compile(
    r"not compiled with cuda|linked with support for cuda|'\w*CUDA' backend|no nvidia driver"
    r"|CUDA_HOME|has no attribute '\w*cud(a|nn)|no (expect file|accepted output)",
    re.IGNORECASE,
)
_API_DIFFERS = re.compile(
    r"^(Import|ModuleNotFound|Attribute)Error|unexpected keyword argument"
    r"|positional arguments? but|missing \d+ required|incompatible function arguments"
)


def prediction(failure: Result) -> str:
    """The simulator's words, if the failure is a refusal that it predicts for hardware."""
    found = _PREDICTED.search(f"{failure.message}\n{failure.traceback}")
    return f"{found[0]}." if found else ""


def same_failure(one: Result, other: Result) -> bool:
    """Whether two results fail in the same way, whatever devices they name."""
    if not one.outcome == other.outcome == outcomes.FAILED:
        return False
    errors = [signatures.steady(_headline(each)) for each in (one, other)]
    words = [re.sub(rf"(?i)cpu|{_DEVICE_WORD.pattern}|:N", "", error) for error in errors]
    statements = [_DEVICE_WORD.sub("", each.statement) for each in (one, other)]
    return words[0] == words[1] and statements[0] == statements[1]


def fault_of_the_port(failure: Result) -> str:
    """Why the text shows that the port is incomplete, if it does."""
    error = _headline(failure)
    if failure.message.startswith(outcomes.NO_TESTS):
        return "The ported file collects no test."
    if _CUDA_IS_LEFT.search(error):
        return "The error comes from code that still asks for CUDA."
    if signatures.error_type(error) in ("NameError", "SyntaxError", "IndentationError"):
        return "The ported code is not valid."
    if re.match(r"AttributeError: module 'torch(_npu)?\.npu[\w.]*' has no", error):
        return "The test uses a name that torch_npu lacks, and the port did not skip it."
    if wrong := _WRONG_WORDS.search(failure.message):
        expected, got = wrong.groups()
        if _DEVICE_WORD.search(expected) and _DEVICE_WORD.search(got.partition("\n")[0]):
            return "An error was raised as expected, but its words about the device differ."
    return ""


def looks_like_another_version(failure: Result) -> bool:
    """Whether the error is about a name or an argument of torch that has no link to the device."""
    error = _headline(failure)
    about_device = _DEVICE_WORD.search(f"{error} {failure.statement} {failure.raised_in}")
    return bool(_API_DIFFERS.search(error)) and not about_device


def _headline(failure: Result) -> str:
    return signatures.headline(failure.message, failure.detail)
