"""Whose fault a failure can be, and what the failure's own text says about that."""

import re
from collections.abc import Callable

from porter.cuda_words import FAMILY
from porter.results import causes, outcomes, signatures
from porter.results.outcomes import Result

ORDER = "order"
UPSTREAM = "upstream-or-version"
PORT = "port"
RUNTIME_PATCH = "runtime-patch"  # followed by the name of the patch
HARDWARE_LIMIT = "predicted-limit"
KNOWN_DIFFERENCE = "known-difference"
TORCH_NPU = "torch_npu"
UNKNOWN = "unknown"

_REFUSALS = ("missing-op", "dtype", "shape", "memory-format", "crash")
_PREDICTED = re.compile(r"Predicted by porter[^\n]*?(?=\. Set PORTER|\n|$)")
_WRONG_WORDS = re.compile(r'"(.*)" does not match "(.*)', re.DOTALL)
_DEVICE_WORD = re.compile(rf"{FAMILY.pattern}|(?<![a-z])(npu|gpu|hccl)|privateuse1?", re.IGNORECASE)
_CUDA_IS_LEFT = re.compile(
    r"not compiled with cuda|linked with support for cuda|'\w*CUDA' backend|no nvidia driver"
    r"|CUDA_HOME|has no attribute '\w*cud(a|nn)|no (expect file|accepted output)",
    re.IGNORECASE,
)
_MIXED_DEVICES = re.compile(
    r"same device|two devices|to numpy|device type for generator|attribute 'device'"
    r"|\bcpu\b.*\bnpu\b|\bnpu\b.*\bcpu\b",
    re.IGNORECASE,
)
# The harness puts this before unittest's words.
_HARNESS_PREFIX = re.compile(r"\w+ comparison failed: ")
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
    statements = [_DEVICE_WORD.sub("", each.statement) for each in (one, other)]
    return same_error(one, other) and statements[0] == statements[1]


def same_error(one: Result, other: Result) -> bool:
    if not one.outcome == other.outcome == outcomes.FAILED:
        return False
    errors = [signatures.steady(_HARNESS_PREFIX.sub("", _headline(each))) for each in (one, other)]
    words = [re.sub(rf"(?i)cpu|{_DEVICE_WORD.pattern}|:N", "", error) for error in errors]
    return words[0] == words[1]


def mixes_devices(failure: Result) -> bool:
    """Whether the error says that something was on the CPU, and something else on the NPU."""
    error = _headline(failure)
    return "Could not run" not in error and bool(_MIXED_DEVICES.search(error))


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
        expected, got = wrong[1], wrong[2].partition("\n")[0]
        if _DEVICE_WORD.search(expected) or causes.category_of(got) not in _REFUSALS:
            return "The expected error was raised, but the test still expects CUDA's words for it."
    return ""


def sign_of_another_version(failure: Result, torch_sources: Callable[[], list[str]]) -> str:
    """Why the failure looks like one that a test has with any device on another torch release."""
    error = _headline(failure)
    if wrong := _WRONG_WORDS.search(failure.message):
        expected, got = map(_longest_phrase, wrong.groups())
        if min(len(expected), len(got)) >= 20 and not _DEVICE_WORD.search(expected):
            has = [any(words in text for text in torch_sources()) for words in (expected, got)]
            if has == [False, True]:
                return "torch's Python code has the words of the error, and not the expected ones."
    elif _DEVICE_WORD.search(f"{error} {failure.statement} {failure.raised_in}"):
        return ""
    elif _API_DIFFERS.search(error):
        return "The error is about a name or an argument of torch itself."
    elif re.match(r"torch/testing/.* in (setUp|tearDown)", failure.raised_in):
        return "The harness itself rejects the test."
    return ""


def _longest_phrase(text: str) -> str:
    return max(re.findall(r"[A-Za-z ]*", text.partition("\n")[0]), key=len).strip()


def _headline(failure: Result) -> str:
    return signatures.headline(failure.message, failure.detail)
