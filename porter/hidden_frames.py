"""Keeps dynamo out of Python code that stands where hardware has native code.

While a compiled function runs, dynamo compiles each Python frame that starts, even below a kernel.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any


def hidden_from_dynamo(function: Callable[..., Any]) -> Callable[..., Any]:
    """Unlike torch.compiler.disable, this does not import dynamo, which a test may not expect."""

    def hidden(*arguments: Any, **keywords: Any) -> Any:
        return function(*arguments, **keywords)

    frames = sys.modules["torch"]._C._dynamo.eval_frame
    with_its_callees = frames._FrameExecStrategy(frames._FrameAction.SKIP, frames._FrameAction.SKIP)
    frames.set_code_exec_strategy(hidden.__code__, with_its_callees)
    return functools.wraps(function)(hidden)
