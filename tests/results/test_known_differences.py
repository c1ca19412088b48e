"""Which failures show a difference of design in their own words."""

import pytest

from porter.results.known_differences import shown_by
from porter.results.outcomes import FAILED, Result

REFUSED = "\n[ERROR] 2026-01-01-00:00:00 (PID:1, Device:0) ERR01007 OPS feature not supported"


@pytest.mark.parametrize(
    ("message", "statement", "words"),
    [
        ("AssertionError: torch.float32 != torch.float64", "", "float64"),
        ("RuntimeError: expected Double, but found Float", "", "float64"),
        ("RuntimeError: x not implemented for DT_DOUBLE, use [DT_FLOAT]", "", "float64"),
        (f"RuntimeError: only one memory format is supported{REFUSED}", "", "on purpose"),
        ("TypeError: None is not a tuple", "a, b = torch.npu.get_device_capability()", "capab"),
    ],
)
def test_a_difference_of_design_is_named(message, statement, words):
    assert words in shown_by(Result("", "", FAILED, message, statement=statement))


@pytest.mark.parametrize(
    ("message", "statement"),
    [
        ("AssertionError: torch.float16 != torch.float32", ""),
        ("RuntimeError: x not implemented for DT_INT8, use [DT_FLOAT,DT_DOUBLE]", ""),
        (f"RuntimeError: 'aten::x' is not currently supported{REFUSED}", ""),
        ("RuntimeError: the stream is gone", "f(torch.float32, torch.float64)"),
    ],
)
def test_any_other_failure_is_not(message, statement):
    assert shown_by(Result("", "", FAILED, message, statement=statement)) == ""
