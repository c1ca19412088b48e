"""Tests of porter.testing, which test_runtime_testing.py runs in a process of their own."""

import unittest

import numpy
import pytest

from porter import testing
from porter.runtime import device, layer

torch = testing.torch
NAN = float("nan")
VERSION = testing.torch_npu.__version__
LACKS_FUSION = VERSION.startswith(("2.8.0", "2.9.1"))
NOT_BUILT = f"torch_npu {VERSION} is built without it" if LACKS_FUSION else None


def test_a_setting_that_changes_the_result():
    code = """
        import random, numpy
        draws = torch.rand(3, device="npu"), random.random(), numpy.random.rand(2), None
        result = {"seeded": draws, "capability": [0, torch.npu.get_device_capability()]}
    """
    with pytest.raises(AssertionError) as failure:
        testing.compare_results(code, "TORCH_NPU_DEVICE_CAPABILITY", None, "8.6")
    assert str(failure.value) == (
        "TORCH_NPU_DEVICE_CAPABILITY unset and TORCH_NPU_DEVICE_CAPABILITY=8.6 differ at "
        "result['capability'][1][1]: 0 against 6"
    )


def test_errors_are_compared_without_their_time_and_process():
    error = testing.compare_errors("torch.npu.get_device_name(99)", "UNREAD", "0", "1")
    assert error.startswith("AssertionError: Invalid device id\nERR")


def test_a_crash_is_reported():
    with pytest.raises(AssertionError, match=r"UNREAD=0 the process ended with code -9:\n.*last"):
        code = "import os; print('last words', flush=True); os.kill(os.getpid(), 9)"
        testing.compare_results(code, "UNREAD", "0", "1")


@pytest.fixture
def outcomes(monkeypatch):
    def given(*pairs):
        both = {f"X={i}": testing._Outcome(*pair, "trace") for i, pair in enumerate(pairs)}
        monkeypatch.setattr(testing, "_run_both", lambda *args, **kwargs: both)

    return given


def test_the_same_error_twice_is_no_result(outcomes):
    outcomes((None, "E: a"), (None, "E: a"))
    with pytest.raises(AssertionError, match="with X=0 the code raised"):
        testing.compare_results("", "X", "0", "1")


@pytest.mark.parametrize("errors", [(None, None), ("E: a", None), ("E: a", "E: b")])
def test_errors_that_differ_or_are_missing(outcomes, errors):
    outcomes(*[(None, error) for error in errors])
    with pytest.raises(AssertionError, match="expected the same error twice"):
        testing.compare_errors("", "X", "0", "1")


def test_a_comparison_of_nothing_is_refused():
    with pytest.raises(ValueError, match="would not differ"):
        testing.compare_results("result = 1", "X", "1", "1")
    with pytest.raises(SyntaxError):
        testing.compare_errors("result =", "X", "0", "1")


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ({"a": (1, None)}, {"a": (1, 0)}, r"result\['a'\]\[1\]: NoneType against int"),
        ({"a": 1}, {"a": 1, "b": 2}, "only one has the key 'b'"),
        ([1, 2], [1, 2, 3], "2 items against 3"),
        ([torch.ones(3)], [torch.tensor([1, 1, 9.0])], r"(?s)result\[0\].*index \(2,\)"),
        (torch.ones(1), torch.ones(2), "shape"),
        (torch.ones(1), torch.ones(1).half(), "dtype"),
        (torch.tensor(100), torch.tensor(101), "not equal"),
        (numpy.ones(2), numpy.zeros(2), "not close"),
        (NAN, 1.0, "not close"),
    ],
)
def test_differences(first, second, message):
    with pytest.raises(AssertionError, match=message):
        testing.assert_same(first, second, atol=0.25, rtol=0.25)


def test_tolerance():
    first, second = ({"a": (torch.tensor([x, NAN]), x, None, "text")} for x in (1.0, 1.05))
    testing.assert_same(first, second, atol=0.1)
    with pytest.raises(AssertionError):
        testing.assert_same(first, second)


def test_fusion_is_skipped_on_the_simulator():
    with pytest.raises(unittest.SkipTest, match="the simulator has no fused kernels"):
        testing.compare_fusion("result = 1")


@pytest.mark.parametrize(
    ("chip", "settings", "reason"),
    [
        ("Ascend910B3", {}, NOT_BUILT),
        ("Ascend910_9391", {"TASK_QUEUE_ENABLE": "2"}, NOT_BUILT),
        ("Ascend910B", {}, "Ascend910B does not support it"),
        ("Ascend910B3", {"TASK_QUEUE_ENABLE": "0"}, "TASK_QUEUE_ENABLE=0 turns it off"),
        ("Ascend910B3", {"ASCEND_LAUNCH_BLOCKING": "1"}, "ASCEND_LAUNCH_BLOCKING=1 turns it off"),
    ],
)
def test_where_hardware_cannot_fuse(monkeypatch, chip, settings, reason):
    monkeypatch.setattr(device, "choose", lambda: "npu")
    monkeypatch.setattr(layer, "chip", lambda: chip)
    monkeypatch.setattr(testing.os, "environ", settings)
    assert testing._why_no_fusion() == reason
