"""After one failure, MultiProcContinuousTest skips the rest of the class, so one difference in
torch_npu hides every test after it. It also takes a SkipTest raised in a rank for a failure.
"""

import contextlib
import functools
import os
import sys
import unittest
from typing import Any

from porter.runtime.patches._respell import mentions

AFTER = "torch.testing._internal.common_distributed"

_SKIPPED = 200  # an exit code that the harness does not use


def probe() -> str | None:
    if mentions(
        sys.modules[AFTER].MultiProcContinuousTest.setUp, "Previous test failed, skipping "
    ):
        return "MultiProcContinuousTest.setUp skips with 'Previous test failed'"
    return None


def fix() -> None:
    helpers = sys.modules[AFTER]
    base = helpers.MultiProcContinuousTest
    set_up, run_in_rank = base.setUp, base._run_test_given_id.__func__

    @functools.wraps(set_up)
    def set_up_fresh_ranks(case: Any) -> None:
        if type(case).poison_pill:
            _discard_ranks(type(case))
        set_up(case)

    def run_or_skip(cls: Any, /, test_id: str, **kwargs: Any) -> None:
        try:
            run_in_rank(cls, test_id, **kwargs)
        except unittest.SkipTest as skip:
            # A rank reports a skip by exiting with a code from this table, and then carries on.
            helpers.TEST_SKIPS["raised"] = helpers.TestSkip(_SKIPPED, str(skip))
            sys.exit(_SKIPPED)

    base.setUp = set_up_fresh_ranks
    base._run_test_given_id = classmethod(run_or_skip)


def _discard_ranks(cls: Any) -> None:
    """They may be stuck in a collective, so they cannot be asked to leave."""
    for process in cls.processes:
        process.kill()
        process.join()
    with contextlib.suppress(FileNotFoundError):
        os.remove(cls.rdvz_file)
    cls.poison_pill = cls._processes_spawned = False
