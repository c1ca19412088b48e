"""Where torch_npu differs from CUDA by design. A bug report would tell its maintainers nothing."""

import re

from porter.results import signatures
from porter.results.outcomes import Result

FLOAT64 = "An NPU has no float64, and torch_npu uses float32 in its place."

_WIDE = r"\b(float64|complex128|(Complex)?Double|double)\b"
_NARROW = r"\b(float32|complex64|(Complex)?Float|float)\b"
# Each is looked for in the error and in the statement that failed.
_SHOWN_BY = {
    FLOAT64: rf"^.*{_WIDE}.*{_NARROW}|^.*{_NARROW}.*{_WIDE}|for DT_(DOUBLE|COMPLEX128)"
    r"|assert.*npu\.DoubleTensor",
    # An operator that is "not currently supported" is only missing.
    "torch_npu refuses this on purpose.": r"^(?!.*\b(currently|yet)\b).*\bERR0\d007\b",
    "An NPU has no compute capability.": r"npu\.get_device_capability\(",
    "torch_npu calls this argument `device_name`.": r"get_device_(name|properties)\(\) got an unex",
    "The handle of an NPU's default stream is not 0.": r"default_stream\S*\.npu_stream, 0\)",
}
# A failed assertion in a script with these words may come from the difference, or from a fault.
_TOUCHED_BY = {
    "torch_npu's allocator adds 32 bytes to each request.": r"memory_(allocated|reserved|stats)",
    "The results of an NPU's kernels are mostly contiguous.": r"\.stride\(|\.is_contiguous\(",
    "An NPU has HF32 in the place of TF32.": r"allow_tf32|fp32_precision",
    "An NPU packs the mask of dropout into bits.": r"native_dropout|_fused_dropout",
    "The indices of max pooling have another form on an NPU.": r"return_indices|_with_indices",
    "The state of an NPU's generator is only a seed and an offset.": r"_state\(.*\)\.(numel|s[hi])",
}


def shown_by(failure: Result) -> str:
    """The difference that the failure's own words show, if any."""
    codes = " ".join(re.findall(r"\bERR\d{5}\b", failure.message))
    text = f"{signatures.headline(failure.message, failure.detail)} {codes}\n{failure.statement}"
    return _first(_SHOWN_BY, text)


def touched_by(script: str) -> str:
    """A difference that may make an assertion of this script fail."""
    return _first(_TOUCHED_BY, script)


def _first(table: dict[str, str], text: str) -> str:
    return next((difference for difference, words in table.items() if re.search(words, text)), "")
