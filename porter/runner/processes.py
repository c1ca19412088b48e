"""Keeps hold of every process that a test starts, however it detaches. Linux only, as NPUs are."""

import atexit
import contextlib
import ctypes
import gc
import io
import os
import signal
import threading
import time
from collections.abc import Collection, Iterator

# A worker's scratch folder. Its descendants inherit it, which tells whose an orphan is.
SCRATCH = "PORTER_WORKER"
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans(adopt: bool = True) -> None:
    """A descendant whose parent dies becomes this process's child, not init's."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, int(adopt), 0, 0, 0)


@contextlib.contextmanager
def adopting_orphans() -> Iterator[None]:
    adopt_orphans()
    try:
        yield
    finally:
        adopt_orphans(False)


def die_with_parent() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)


def exit_as_python_does() -> None:
    """The steps of Python's exit that tests can see. Unloading torch would take a second more."""
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    for each in gc.get_objects():  # not those of the server, which has frozen them
        if type(each) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom):
            with contextlib.suppress(OSError, ValueError):
                each.flush()
    ctypes.CDLL(None).fflush(None)


def kill_and_wait(child: int) -> None:
    """A process that is stuck in the driver cannot be killed, and must not hold up the run."""
    os.kill(child, signal.SIGKILL)
    deadline = time.monotonic() + 10
    while not os.waitpid(child, os.WNOHANG)[0] and time.monotonic() < deadline:
        time.sleep(0.002)


def reap_orphans(workers: Collection[int]) -> None:
    """Do what init would: a test may be waiting for one of them to be gone."""
    with contextlib.suppress(ChildProcessError):
        while ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            if ended.si_pid in workers:
                return
            os.waitpid(ended.si_pid, 0)


def kill_strays(workers: dict[int, str]) -> None:
    """Kill every descendant but these live sessions (id and scratch folder) and what is theirs."""
    import psutil

    def is_stray(process: psutil.Process) -> bool:
        with contextlib.suppress(psutil.Error, OSError):
            if os.getsid(process.pid) in workers:
                return False
            return process.environ().get(SCRATCH) not in workers.values()
        return True

    # A stray's own children are adopted when it dies, and met in the next round.
    tried: set[psutil.Process] = set()
    while strays := set(filter(is_stray, psutil.Process().children())) - tried:
        tried |= strays
        for process in strays:
            with contextlib.suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(strays, timeout=5)
