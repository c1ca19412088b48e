"""Finds out whether a worker that was forked after torch's import can use a real NPU.

CANN starts threads when it is loaded, and a fork has none of them. Trying the device ahead would
open one that no test may need, so it is tried only after a failure that the fork could explain.
"""

from collections.abc import Callable

from porter.results import notes, outcomes
from porter.results.outcomes import Result
from porter.runner import preloads
from porter.runner.pool.worker_handle import ForkServers, WorkerHandle


class ForkHealth:
    def __init__(self, servers: ForkServers, device: str, report: Callable[[str], None]) -> None:
        self._servers = servers
        self._report = report
        self._works: bool | None = None if device == "npu" else True

    @property
    def is_broken(self) -> bool:
        return self._works is False

    def saw_it_work(self, worker: WorkerHandle) -> None:
        if self._works is None and preloads.TORCH in worker.steps:
            self._works = True

    def explains_failure_of(self, worker: WorkerHandle) -> bool:
        if preloads.TORCH not in worker.steps:
            return False
        if self._works is None:
            fault = self._servers.fault_of_device(worker.steps)
            self._works = fault is None
            if fault:
                self._report(f"off, because a forked worker could not use the NPU: {fault}")
        return not self._works


def may_come_from_the_device(result: Result) -> bool:
    """torch_npu raises each error of CANN's as a RuntimeError."""
    if notes.TOUCHED in result.activity:  # as when one of its ranks fails
        return False
    # Of a rank that crashed or hung, the test may know only the exit code.
    is_likely = notes.FORKED in result.activity or "RuntimeError" in result.message + result.detail
    return result.outcome in (outcomes.FAILED, outcomes.KNOWN) and is_likely
