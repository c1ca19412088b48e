"""After one failure, MultiProcContinuousTest skips the rest of the class, so one difference in
torch_npu hides every test after it. It also takes a SkipTest raised in a rank for a failure.
"""

import contextlib
import functools
import os
import sys
import unittest
from typing import Any

from porter import torch_compat
from porter.runtime.patches import NotNeeded
from porter.runtime.patches._function_strings import has_string

AFTER = "torch.testing._internal.common_distributed"


def probe() -> str | None:
    base = torch_compat.find("continuous test base")
    if not hasattr(base, "poison_pill"):
        raise NotNeeded("this torch has no test base that keeps its ranks between tests")
    if has_string(base.setUp, "Previous test failed, skipping "):
        return f"{base.__name__}.setUp skips with 'Previous test failed'"
    return None


def fix() -> None:
    base = torch_compat.find("continuous test base")
    set_up, wait, serve = base.setUp, base._worker_run_main_wait, base._worker_loop.__func__

    @functools.wraps(set_up)
    def set_up_fresh_ranks(case: Any) -> None:
        if type(case).poison_pill:
            _restart_ranks(type(case))
        set_up(case)

    @functools.wraps(serve)
    def serve_and_report_skips(cls: Any, *args: Any) -> None:
        *others, results = args
        serve(cls, *others, _SkipReporter(results))

    def wait_and_restart_after_skip(case: Any, test: Any) -> Any:
        run = wait(case, test)

        @functools.wraps(test)
        def run_and_watch(_: Any) -> None:
            try:
                run()
            except unittest.SkipTest:
                type(case).poison_pill = True  # the next test would read the other ranks' skips
                raise

        return run_and_watch.__get__(case)

    base.setUp = set_up_fresh_ranks
    base._worker_loop = classmethod(serve_and_report_skips)
    if not torch_compat.find("reader of every rank"):
        base._worker_run_main_wait = wait_and_restart_after_skip


class _SkipReporter:
    """A rank's queue of results. It takes a skip out of the error that the harness put it in."""

    def __init__(self, queue: Any) -> None:
        self.queue = queue

    def put(self, result: Any) -> None:
        cause = result.__cause__ if isinstance(result, RuntimeError) else result
        if isinstance(cause, unittest.SkipTest):
            result = cause
        elif isinstance(cause, SystemExit):  # the harness's guards exit with a code of this table
            skips = {skip.exit_code: skip for skip in sys.modules[AFTER].TEST_SKIPS.values()}
            if cause.code in skips:
                result = unittest.SkipTest(skips[cause.code].message)
        self.queue.put(result)


def _restart_ranks(cls: Any) -> None:
    """They may be stuck in a collective, so they cannot be asked to leave."""
    for process in cls.processes:
        process.kill()
        process.join()
    with contextlib.suppress(FileNotFoundError):
        os.remove(cls.rdvz_file)
    cls.poison_pill = False
    cls._spawn_processes(cls.world_size)
