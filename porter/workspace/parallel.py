"""Spreads work over all cores, with a progress bar on a terminal."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from porter.errors import PorterError

if TYPE_CHECKING:
    from concurrent.futures import Executor

Result = TypeVar("Result")


def _start_worker() -> None:
    from multiprocessing import parent_process

    def follow_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()


def on_every_core(
    work: Callable[..., Result], jobs: Sequence[tuple[Any, ...]], label: str
) -> Iterator[Result]:
    """`work(*job)` for each job, in order. Put the largest first."""
    results = _run(work, jobs)
    if len(jobs) > 20 and sys.stderr.isatty():
        from tqdm import tqdm

        tqdm.monitor_interval = 0  # its thread must not be there when the workers fork
        return iter(tqdm(results, label, total=len(jobs), unit=" files", leave=False))
    return results


def _run(work: Callable[..., Result], jobs: Sequence[tuple[Any, ...]]) -> Iterator[Result]:
    allowed = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    # Each worker imports libcst anew, which takes as long as several files do.
    workers = min(allowed, len(jobs) // 4)
    if workers < 2:
        yield from (work(*job) for job in jobs)
        return
    with _pool(workers) as pool:
        yield from pool.map(work, *zip(*jobs, strict=True), chunksize=2)


@contextmanager
def meanwhile(work: Callable[..., Result], *arguments: object) -> Iterator[Callable[[], Result]]:
    """Start `work` on another core, and yield what waits for its result."""
    with _pool(1) as pool:
        yield pool.submit(work, *arguments).result


@contextmanager
def _pool(workers: int) -> Iterator["Executor"]:
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    pool = ProcessPoolExecutor(workers, initializer=_start_worker)
    try:
        yield pool
    except BrokenProcessPool:
        raise PorterError(
            "a worker process was killed, perhaps because memory ran out. Try again."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)
