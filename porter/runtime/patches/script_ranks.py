"""In torch 2.7, MultiProcContinousTest gets its ranks from the `__main__` block of the test file.
Under pytest that block never runs, so each test fails with "Rank must be set".
"""

import functools
import os
import sys
import tempfile
import unittest
from typing import Any

import torch

from porter import torch_compat
from porter.results import notes
from porter.runtime.patches import NotNeeded

AFTER = "torch.testing._internal.common_distributed"


def probe() -> str | None:
    base = torch_compat.find("continuous test base")
    if not hasattr(base, "run_rank"):
        raise NotNeeded("this torch has no test base that leaves its ranks to a script")
    return None if hasattr(base, _run_as_rank.__name__) else f"{base.__name__} starts no ranks"


def fix() -> None:
    base = torch_compat.find("continuous test base")
    for name in ("setUpClass", "tearDownClass"):
        setattr(base, name, classmethod(_only_in_a_rank(getattr(base, name).__func__)))
    base._run_as_rank = classmethod(_run_as_rank)
    base._callTestMethod = _call_in_ranks


def _only_in_a_rank(fixture: Any) -> Any:
    return functools.wraps(fixture)(lambda cls: fixture(cls) if cls.rank >= 0 else None)


def _call_in_ranks(case: Any, method: Any) -> None:
    """Each test gets new ranks, so that one failure does not stop the rest of the class."""
    if case.rank >= 0:
        return method()
    skips = {skip.exit_code: skip.message for skip in sys.modules[AFTER].TEST_SKIPS.values()}
    with tempfile.TemporaryDirectory() as folder:
        arguments = case._testMethodName, os.path.join(folder, "store")
        try:
            torch.multiprocessing.spawn(type(case)._run_as_rank, arguments, case.world_size)
        except torch.multiprocessing.ProcessExitedException as ending:
            if ending.exit_code not in skips:
                raise
            raise unittest.SkipTest(skips[ending.exit_code]) from None


def _run_as_rank(cls: Any, rank: int, test: str, store: str) -> None:
    cls.rank, cls.rdvz_file = rank, store
    torch.npu.set_device(rank % torch.npu.device_count())
    try:
        unittest.TestSuite([cls(test)]).debug()
    except unittest.SkipTest as skip:
        notes.write(notes.RANK_SKIPPED, str(skip))
        sys.exit(sys.modules[AFTER].TEST_SKIPS["generic"].exit_code)
