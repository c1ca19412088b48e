"""After a graph break, dynamo compiles the wrappers of transfer_to_npu as frames of their own. That
changes the number of frames, and raises for an autocast, which a wrapper gets half made.

With the fix, dynamo skips the frames of these wrappers and of porter's, as it skips the functions
of torch that they stand for. It can still inline them.
"""

import functools
import os
import sys
from typing import Any

import torch

import porter
from porter.runtime.patches import TRANSFER

AFTER = TRANSFER


def probe() -> str | None:
    if torch._dynamo.trace_rules.check(sys.modules[TRANSFER]._wrapper_cuda):
        return None
    return "dynamo does not skip the frames of transfer_to_npu"


def fix() -> None:
    rules = torch._dynamo.trace_rules
    is_skipped = rules.check
    wrappers = (os.path.dirname(porter.__file__) + os.sep, sys.modules[TRANSFER].__file__ or "")

    # Dynamo asks this about a frame that starts, and another function about a call to inline.
    @functools.wraps(is_skipped)
    def check(function_or_code: Any, *others: Any, **options: Any) -> bool:
        code = getattr(function_or_code, "__code__", function_or_code)
        is_wrapper = getattr(code, "co_filename", "").startswith(wrappers)
        return is_wrapper or is_skipped(function_or_code, *others, **options)

    rules.check = check
