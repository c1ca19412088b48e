"""Calls a function in a fork that is then thrown away, with whatever the call has started."""

import contextlib
import json
import os
import select
import signal
import warnings
from collections.abc import Callable
from typing import Any

SECONDS = 60


def answer_of(function: Callable[[], object]) -> Any:
    """Its result, which must be short and fit for JSON. None if it raises, crashes or hangs."""
    ours, theirs = os.pipe()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # of a fork beside threads
        pid = os.fork()
    if not pid:
        try:
            silent = os.open(os.devnull, os.O_WRONLY)
            os.dup2(silent, 1)
            os.dup2(silent, 2)
            os.write(theirs, json.dumps(function()).encode())
        finally:
            os._exit(0)
    os.close(theirs)
    waiting = select.poll()
    waiting.register(ours)
    try:
        return json.loads((waiting.poll(SECONDS * 1000) and os.read(ours, 4096)) or "null")
    finally:
        os.close(ours)
        with contextlib.suppress(ChildProcessError, ProcessLookupError):  # SIGCHLD is ignored
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
