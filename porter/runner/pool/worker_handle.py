"""The pool's side of the fork servers, and of one worker process."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path

from porter.errors import PorterError
from porter.results.notes import STARTED, Note, NoteFile
from porter.runner import preloads, processes
from porter.runner.pool import messages
from porter.runner.pool.fork_server import send_request
from porter.runner.pool.jobs import Job
from porter.runner.suite import Suite

DEVICE_SECONDS = 120  # to open a real NPU and run a first kernel


class ForkServers:
    def __init__(self, suite: Suite) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._requests, theirs = Pipe()
        with theirs:
            self._first = subprocess.Popen(
                [sys.executable, "-u", "-m", __package__, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is the pool's to handle
            )
        self.session = self._first.pid
        self._requests.send(suite)

    def request_worker(self, steps: tuple[str, ...]) -> Connection:
        ours, theirs = Pipe()
        with theirs, contextlib.suppress(OSError):  # the closed channel tells of it
            send_request(self._requests, steps, theirs)
        return ours

    def count_devices(self, is_stopped: Callable[[], object]) -> int:
        """A worker asks torch_npu, because the pool itself never holds a device."""
        with self.request_worker((preloads.TORCH,)) as channel:
            while not channel.poll(0.2):
                if is_stopped():
                    return 0
            try:
                channel.recv()
                channel.send(messages.CountDevices())
                answer = channel.recv()
            except EOFError:
                raise self.failure() from None
        if isinstance(answer, PorterError):
            raise answer
        return answer

    def fault_of_device(self, steps: tuple[str, ...]) -> str | None:
        """What goes wrong when a new worker with these steps uses its device."""
        with self.request_worker(steps) as channel:
            try:
                pid = channel.recv().pid
            except EOFError:
                raise self.failure() from None
            try:
                channel.send(messages.TryDevice())
                return channel.recv() if channel.poll(DEVICE_SECONDS) else "it did not answer"
            except (EOFError, OSError):
                return "it crashed"
            finally:
                processes.kill_and_wait(pid)

    def failure(self) -> PorterError:
        self._log.seek(0)
        last_line = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
        return PorterError(
            f"the process that starts the workers has ended: {last_line or 'it was killed'}. "
            "Check that the machine has free memory, and run the command again."
        )

    def close(self) -> None:
        self._requests.close()
        with contextlib.suppress(subprocess.TimeoutExpired):  # one may be busy with an import
            self._first.wait(2)
        processes.kill_strays({})
        self._log.close()


class WorkerHandle:
    def __init__(self, job: Job, steps: tuple[str, ...], channel: Connection) -> None:
        self.job = job
        self.steps = steps
        self.channel = channel
        self.pid: int | None = None  # None until a server has forked it
        self.exit_code: int | None = None
        self.tests: set[str] | None = None  # None until it has imported the file
        self.held: deque[str] = deque()  # the test that it runs, and the next
        self.so_far: messages.ResultSoFar | None = None
        self.told_to_end = False
        self.hung = False
        self.since = time.monotonic()
        self.scratch = tempfile.mkdtemp(prefix="porter-worker-")
        self._log = Path(self.scratch, messages.OUTPUT)
        self._log.touch()
        self._output_start = 0
        self._notes = NoteFile(Path(self.scratch, "notes"))

    @property
    def seconds(self) -> float:
        """How long it has been at its present step: the import, a test or its exit."""
        return time.monotonic() - self.since if self.pid else 0.0

    def start(self, pid: int, file: Path, arguments: list[str], most_devices: int) -> None:
        self.pid = pid
        self.begin_step()
        ahead = tuple(step for step in self.steps if not messages.is_setting(step))
        forks_ranks = preloads.TORCH in ahead and self.job.may_start_ranks
        self._send(
            messages.WorkerTask(file, arguments, self.scratch, ahead, forks_ranks, most_devices)
        )

    def begin_step(self) -> None:
        self.since = time.monotonic()
        self._output_start = self._log.stat().st_size
        self.so_far = None

    def give(self, test: str | None) -> None:
        if test is None:
            self.told_to_end = True
        else:
            self.held.append(test)
        self._send(test)

    def _send(self, message: object) -> None:
        with contextlib.suppress(OSError):  # its death is noticed at the next look
            self.channel.send(message)

    def receive(self) -> object:
        """The next message, or None if there is none now."""
        if not self.channel.closed and self.channel.poll():
            with contextlib.suppress(EOFError, OSError):
                return self.channel.recv()
            self.channel.close()
        return None

    def has_ended(self) -> bool:
        if self.pid and self.exit_code is None:
            pid, status = os.waitpid(self.pid, os.WNOHANG)
            self.exit_code = os.waitstatus_to_exitcode(status) if pid else None
        return self.exit_code is not None

    def notes(self) -> list[Note]:
        """The notes of the present test, or of the import."""
        found = self._notes.read_new()
        starts = [index for index, note in enumerate(found) if note.kind == STARTED]
        return found[max(starts, default=0) :]

    def output(self) -> str:
        """The end of what the present step printed."""
        with self._log.open("rb") as log:
            log.seek(max(self._output_start, self._log.stat().st_size - 1_000_000))
            return log.read().decode(errors="replace")

    def ask_for_stack(self) -> None:
        self.hung = True
        if self.pid and not self.has_ended():
            os.kill(self.pid, signal.SIGUSR2)

    def kill(self) -> None:
        if self.pid:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            if not self.has_ended():
                processes.kill_and_wait(self.pid)
        self.channel.close()
        self._notes.close()
        shutil.rmtree(self.scratch, ignore_errors=True)

    def cause_of_death(self) -> str:
        code = self.exit_code or 0
        if code >= 0:
            return f"it exited with status {code}"
        return signal.strsignal(-code) or f"signal {-code}"
