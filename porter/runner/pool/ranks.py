"""Starts the ranks of a distributed test as forks, where multiprocessing would start Python anew.

A worker forks a server before it loads its file, so the server has only what was imported ahead.
Only the start of the process is replaced. A rank is the worker's own child, and imports the test
file itself, so multiprocessing waits for it, kills it and talks to it as usual.
"""

import contextlib
import fcntl
import os
import re
import sys
import threading
from dataclasses import dataclass
from multiprocessing import Pipe, popen_spawn_posix, spawn, util
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle, send_handle
from pathlib import Path
from typing import Any

from porter.results import notes
from porter.runner import processes
from porter.runner.pool import fork_server, messages
from porter.runner.pool.rank_check import RankCheck, whole_environment
from porter.runtime import activity, layer

_STANDARD_STREAMS = (0, 1, 2)


@dataclass
class _RankTask:
    parent: int
    environment: dict[str, str]
    descriptors: list[int]  # the rank gets each under the number that it has in the worker
    options: dict[str, int]  # for multiprocessing's spawn_main


class RankServer:
    """The worker's side. Make it before pytest or the file has changed the process."""

    def __init__(self, file: Path) -> None:
        self._check = RankCheck(file)
        self._requests = fork_server.start(_be_a_rank)
        self._worker = os.getpid()
        self._lock = threading.Lock()

    def take_over_spawning(self) -> None:
        """Call this once the file is known to fit the modules that were imported ahead."""
        popen: Any = popen_spawn_posix.Popen
        launch, start_python = popen._launch, util.spawnv_passfds
        starting = threading.local()

        def launch_and_remember(self: object, process: object) -> None:
            starting.process = process
            try:
                launch(self, process)
            finally:
                starting.process = None

        def fork_or_start_python(path: Any, args: Any, passfds: Any) -> int:
            process = getattr(starting, "process", None)
            if os.getpid() == self._worker and self._check.fits(process, args):
                with self._lock, processes.adopting_orphans():
                    if pid := self._fork(args, passfds):
                        notes.write(notes.FORKED)
                        return pid
            return start_python(path, args, passfds)

        popen._launch, util.spawnv_passfds = launch_and_remember, fork_or_start_python

    def _fork(self, command: list[str], descriptors: list[int]) -> int | None:
        options = {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", command[-2])}
        passed = sorted({*_STANDARD_STREAMS, *map(int, descriptors)})
        ours, theirs = Pipe()
        pid = None
        with ours, contextlib.suppress(EOFError, OSError):
            with theirs:
                fork_server.send_request(self._requests, (), theirs)
            pid = ours.recv().pid
            ours.send(_RankTask(os.getpid(), whole_environment(), passed, options))
            for descriptor in passed:
                send_handle(ours, descriptor, pid)
            if ours.recv():
                return pid
        if pid:
            with contextlib.suppress(OSError):
                processes.kill_and_wait(pid)
        return None


def _be_a_rank(channel: Connection) -> int:
    with channel:
        channel.send(messages.Forked(os.getpid()))
        task = channel.recv()
        above = max(task.descriptors) + 1
        received = {number: _moved(recv_handle(channel), above) for number in task.descriptors}
        # A library that was imported ahead may hold one of the numbers.
        own = {*_STANDARD_STREAMS, channel.fileno()}
        is_taken = any(os.path.lexists(f"/proc/self/fd/{n}") for n in received.keys() - own)
        channel.send(fits := os.getppid() == task.parent and not is_taken)
    if not fits:
        return 1
    for number, descriptor in received.items():
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.environ.clear()
    os.environ.update(task.environment)
    _seed_anew()
    if layer.started():
        activity.report_to_runner()
    status = _run(task.options)
    processes.exit_as_python_does()
    return status


def _moved(descriptor: int, lowest: int) -> int:
    moved = fcntl.fcntl(descriptor, fcntl.F_DUPFD, lowest)
    os.close(descriptor)
    return moved


def _seed_anew() -> None:
    """Fresh ranks draw different numbers, unless an older harness seeds them as it is imported."""
    harness = sys.modules.get(fork_server.SEEDING_MODULE)
    if harness and not hasattr(harness, "parse_cmd_line_args"):
        return
    # torch.seed() would also give one seed to every NPU, each of which draws its own.
    host = getattr(sys.modules.get("torch"), "default_generator", None)
    for generator in filter(
        None, (sys.modules.get("random"), sys.modules.get("numpy.random"), host)
    ):
        generator.seed()


def _run(options: dict[str, int]) -> int:
    sys.argv = ["-c", "--multiprocessing-fork"]
    try:
        spawn.spawn_main(**options)
    except SystemExit as ending:
        if ending.code is None or isinstance(ending.code, int):
            return ending.code or 0
        print(ending.code, file=sys.stderr)
    except BaseException as error:  # while the test file was imported
        sys.last_value = error
        sys.excepthook(type(error), error, error.__traceback__)
    return 1
