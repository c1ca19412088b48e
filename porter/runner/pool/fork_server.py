"""Processes that import the slow modules once, and then fork a worker for each test file.

The servers form a tree. The first has imported only pytest. Each of the others is a fork that has
taken one more step: it chose its devices, or imported a module. A request names its steps, and is
passed down to the server that has taken them. No server ever initialises a device.

A worker can have a server of its own, which forks the ranks of its distributed tests.
"""

import gc
import os
import random
import sys
import tempfile
import threading
import time
import traceback
import warnings
import weakref
from collections.abc import Callable
from importlib import import_module
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle, send_handle
from typing import Any, NoReturn

from porter.runner import processes, suite
from porter.runner.pool import fork_check, messages
from porter.runner.session.run_context import await_torch
from porter.runtime import activity

# Imports usually take seconds, but the first one also builds the simulator.
STEP_SECONDS = 900
SEEDING_MODULE = "torch.testing._internal.common_utils"

# What each fork does with its channel. It returns the process's exit status.
Work = Callable[[Connection], int]


def main(work: Work) -> NoReturn:
    processes.die_with_parent()
    descriptor = int(sys.argv.pop())
    os.set_inheritable(descriptor, False)
    requests = Connection(descriptor)
    suite.of_this_worker = requests.recv()
    _Server(requests, work).serve()


def start(work: Work) -> Connection:
    """Fork a server from this process. Its forks go to the nearest process that adopts orphans."""
    ours, theirs = Pipe()
    if not _fork(ours):
        try:
            processes.die_with_parent()
            _Server(theirs, work).serve()
        finally:
            os._exit(1)
    theirs.close()
    return ours


def send_request(server: Connection, steps: tuple[str, ...], channel: Connection) -> None:
    """Ask for a worker that talks over `channel`."""
    server.send(steps)
    send_handle(server, channel.fileno(), 0)


class _Server:
    def __init__(self, requests: Connection, work: Work) -> None:
        self.requests = requests
        self.work = work
        self.children: dict[str, Connection | None] = {}  # None if the step went wrong

    def serve(self) -> NoReturn:
        gc.freeze()  # collections in the workers then skip these objects, and copy no pages
        while True:
            try:
                steps = self.requests.recv()
            except (EOFError, OSError):
                self._shut_down()
            with Connection(recv_handle(self.requests)) as channel:
                os.set_inheritable(channel.fileno(), False)
                if steps and steps[0] not in self.children:
                    self.children[steps[0]] = self._fork_server(steps[0], channel)
                if steps and (child := self.children[steps[0]]):
                    send_request(child, steps[1:], channel)
                else:
                    self._fork_worker(channel)  # it does the remaining imports itself

    def _fork(self) -> int:
        return _fork(self.requests, *filter(None, self.children.values()))

    def _fork_server(self, step: str, channel: Connection) -> Connection | None:
        ours, theirs = Pipe()
        if not (pid := self._fork()):
            try:
                ours.close()
                channel.close()
                processes.die_with_parent()
                if _take(step):
                    theirs.send(True)
                    _Server(theirs, self.work).serve()
            except BaseException:
                traceback.print_exc()  # the worker meets the same error, and reports it
            finally:
                os._exit(1)
        theirs.close()
        try:
            if ours.poll(STEP_SECONDS) and ours.recv():
                return ours
        except EOFError:
            pass
        ours.close()
        processes.kill_and_wait(pid)
        return None

    def _fork_worker(self, channel: Connection) -> None:
        """Fork twice, so that whoever asked adopts the worker and learns how it ends."""
        if pid := self._fork():
            os.waitpid(pid, 0)
            return
        status = 1
        try:
            between = os.getpid()
            if not self._fork():
                while os.getppid() == between:
                    time.sleep(0.001)
                status = self.work(channel)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(status)

    def _shut_down(self) -> NoReturn:
        for child in filter(None, self.children.values()):
            child.close()
            os.wait()
        for finalizer, _ in _temporary_folders():
            finalizer()
        os._exit(0)


def _fork(*not_inherited: Connection) -> int:
    state = random.getstate()
    if pid := os.fork():
        return pid
    if SEEDING_MODULE in sys.modules:  # Python seeds anew after a fork
        random.setstate(state)
    for connection in not_inherited:
        connection.close()
    _disown_temporary_folders()
    return 0


def _take(step: str) -> bool:
    """Take a step, and say whether the process can still be forked."""
    if messages.is_setting(step):
        name, _, value = step.partition("=")
        os.environ[name] = value
        return True
    assert suite.of_this_worker is not None
    await_torch(suite.of_this_worker)
    threads = len(os.listdir("/proc/self/task")) if "torch" in sys.modules else None
    # pytest also drops the filters that an import adds.
    with warnings.catch_warnings(), fork_check.recording_reads():
        import_module(step)
    # A fork has no threads. OpenMP would wait for its own forever, once a kernel has started them.
    started_threads = threads is not None and len(_threads_after_a_fork()) > threads
    return not (activity.initialised_npu() or started_threads or threading.active_count() > 1)


def _threads_after_a_fork() -> list[str]:
    """Libraries that cope with a fork, such as OpenBLAS, stop their threads for it."""
    if not (pid := os.fork()):
        os._exit(0)
    os.waitpid(pid, 0)
    return os.listdir("/proc/self/task")


def _temporary_folders() -> list[tuple[Any, Any]]:
    """The folders that imports have made, each with the finalizer that removes it."""
    finalizers = list(weakref.finalize._registry)  # type: ignore[attr-defined]
    owners = ((each, (each.peek() or [None])[0]) for each in finalizers)
    return [pair for pair in owners if isinstance(pair[1], tempfile.TemporaryDirectory)]


def _disown_temporary_folders() -> None:
    """A fork must not remove at its exit what later forks need."""
    for finalizer, folder in _temporary_folders():
        finalizer.detach()
        folder._rmtree = lambda *_, **__: None
