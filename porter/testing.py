"""Runs one piece of code in two seeded processes that differ in one setting, and compares them.

torch_npu reads most settings once, so a test cannot switch them inside its own process.
"""

import mmap
import os
import random
import re
import subprocess
import sys
import tempfile
import textwrap
import traceback
import unittest
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from porter.runtime import device, layer

layer.activate()

import numpy  # noqa: E402
import torch  # noqa: E402
import torch_npu  # noqa: E402
from torch.utils._pytree import tree_map_only  # noqa: E402

__all__ = ["assert_same", "compare_errors", "compare_fusion", "compare_results", "require_fusion"]

FUSION = "TORCH_NPU_LAZY_FUSION"
# A2, A3 and A5. A bare Ascend910B is of the first generation.
_FUSING_CHIPS = re.compile(r"Ascend(910B\d|910_9|950)")
# The time and process id that torch_npu puts in its error messages.
_STAMP = re.compile(r"\[ERROR\] \S+ \(PID: ?\d+[^)]*\) ")


class _Outcome(NamedTuple):
    result: Any
    error: str | None
    trace: str


def compare_results(
    code: str,
    setting: str,
    off: str | None,
    on: str | None,
    *,
    atol: float = 0,
    rtol: float = 0,
    seed: int = 0,
) -> Any:
    """Assert that `code` leaves the same `result` with `setting` off and on, and return it.

    `off` and `on` are values of that environment variable, and None unsets it. An error in either
    process fails the test, even if both raise the same one.
    """
    outcomes = _run_both(code, setting, off, on, seed)
    for label, outcome in outcomes.items():
        if outcome.error:
            raise AssertionError(f"with {label} the code raised:\n{outcome.trace}")
    first, second = outcomes.values()
    place = f"{' and '.join(outcomes)} differ at result"
    assert_same(first.result, second.result, atol=atol, rtol=rtol, place=place)
    return first.result


def compare_errors(
    code: str, setting: str, off: str | None, on: str | None, *, seed: int = 0
) -> str:
    """Assert that `code` raises the same error with `setting` off and on, and return it as text."""
    outcomes = _run_both(code, setting, off, on, seed, expect_result=False)
    first, second = outcomes.values()
    if first.error is None or first.error != second.error:
        lines = [f"with {label}: {each.error or 'no error'}" for label, each in outcomes.items()]
        raise AssertionError("expected the same error twice, but\n" + "\n".join(lines))
    return first.error


def compare_fusion(code: str, *, atol: float = 0, rtol: float = 0, seed: int = 0) -> Any:
    """`compare_results` with eager fusion off and on. Skips where fusion cannot be on."""
    require_fusion()
    return compare_results(code, FUSION, None, "True", atol=atol, rtol=rtol, seed=seed)


def require_fusion() -> None:
    """Skip the test where torch_npu would turn fusion off by itself, and so compare nothing."""
    if reason := _why_no_fusion():
        raise unittest.SkipTest(f"eager fusion cannot be on: {reason}")


def _why_no_fusion() -> str | None:
    if device.choose() == "sim":
        return "the simulator has no fused kernels"
    for setting, value in (("ASCEND_LAUNCH_BLOCKING", "1"), ("TASK_QUEUE_ENABLE", "0")):
        if os.environ.get(setting, "").strip() == value:
            return f"{setting}={value} turns it off"
    if not _FUSING_CHIPS.match(layer.chip()):
        return f"{layer.chip()} does not support it"
    # torch_npu has no call that tells.
    with (
        Path(torch_npu.__file__).with_name("lib").joinpath("libtorch_npu.so").open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as library,
    ):
        if library.find(FUSION.encode()) < 0:
            return f"torch_npu {torch_npu.__version__} is built without it"
    return None


def assert_same(
    first: Any, second: Any, *, atol: float = 0, rtol: float = 0, place: str = "result"
) -> None:
    """Assert that two nested results are equal, naming the place of the first difference.

    The tolerance holds for floating-point values only, and NaN equals NaN.
    """
    children: list[Any] = []
    if type(first) is not type(second):
        problem = f"{type(first).__name__} against {type(second).__name__}"
    elif isinstance(first, Mapping):
        odd = [key for key in (*first, *second) if (key in first) != (key in second)]
        problem = f"only one has the key {odd[0]!r}" if odd else ""
        children = list(first)
    elif isinstance(first, list | tuple):
        problem = "" if len(first) == len(second) else f"{len(first)} items against {len(second)}"
        children = list(range(len(first)))
    else:
        problem = _leaf_difference(first, second, atol, rtol)
    if problem:
        raise AssertionError(f"{place}: {problem}")
    for key in children:
        assert_same(first[key], second[key], atol=atol, rtol=rtol, place=f"{place}[{key!r}]")


def _leaf_difference(first: Any, second: Any, atol: float, rtol: float) -> str:
    if isinstance(first, numpy.ndarray | numpy.number):
        first, second = torch.as_tensor(first), torch.as_tensor(second)
    if not isinstance(first, torch.Tensor | float | complex):
        return "" if first == second else f"{first!r} against {second!r}"
    if isinstance(first, torch.Tensor) and not (first.is_floating_point() or first.is_complex()):
        atol = rtol = 0
    try:
        torch.testing.assert_close(first, second, atol=atol, rtol=rtol, equal_nan=True)
    except AssertionError as error:
        return str(error)
    return ""


def _run_both(
    code: str, setting: str, off: str | None, on: str | None, seed: int, expect_result: bool = True
) -> dict[str, _Outcome]:
    if off == on:
        raise ValueError(f"off and on are both {on!r}, so {setting} would not differ")
    code = textwrap.dedent(code)
    compile(code, "<code>", "exec")  # a typing mistake is not the error that a test expects
    outcomes = {}
    for value in (off, on):
        label = f"{setting} unset" if value is None else f"{setting}={value}"
        environment = {**os.environ, setting: value}
        with tempfile.TemporaryDirectory() as folder:
            source, answer = Path(folder, "code.py"), Path(folder, "outcome.pt")
            source.write_text(code, encoding="utf-8")
            done = subprocess.run(
                [sys.executable, "-m", __name__, source, answer, str(seed)],
                env={name: each for name, each in environment.items() if each is not None},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
            )
            if done.returncode or not answer.exists():
                raise AssertionError(
                    f"with {label} the process ended with code {done.returncode}:\n{done.stdout}"
                )
            results, error, trace = torch.load(answer, weights_only=False)
        if expect_result and not (results or error):
            raise AssertionError(f"with {label} the code did not assign `result`")
        outcomes[label] = _Outcome(results.get("result"), error, trace)
    return outcomes


def _child(source: str, answer: str, seed: int) -> None:
    random.seed(seed)
    numpy.random.seed(seed)
    torch.manual_seed(seed)
    scope = {"__name__": "__main__", "torch": torch, "torch_npu": torch_npu}
    try:
        exec(compile(Path(source).read_bytes(), source, "exec"), scope)
        if torch.npu.is_initialized():
            torch.npu.synchronize()  # a queued kernel reports its error only now
        results = {name: value for name, value in scope.items() if name == "result"}
        outcome = tree_map_only(torch.Tensor, lambda each: each.detach().cpu(), results), None, ""
    except Exception as error:
        message = _STAMP.sub("", f"{type(error).__name__}: {error}")
        outcome = {}, message, traceback.format_exc()  # type: ignore[assignment]
    torch.save(outcome, answer)


if __name__ == "__main__":
    _child(sys.argv[1], sys.argv[2], int(sys.argv[3]))
