"""The pool's hold on one worker process."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import deque
from multiprocessing import Pipe
from pathlib import Path

from porter.results.notes import STARTED, Note, NoteFile
from porter.runner import processes
from porter.runner.pool.jobs import Job
from porter.runner.pool.messages import ResultSoFar


class Handle:
    def __init__(self, job: Job, file: Path, arguments: list[str], env: dict[str, str]) -> None:
        self.job = job
        self.tests: set[str] | None = None  # None until it has imported the file
        self.held: deque[str] = deque()  # the test that it runs, and the next
        self.told_to_end = False
        self.hung = False
        self.since = time.monotonic()
        self.scratch = tempfile.mkdtemp(prefix="porter-worker-")
        self._log = Path(self.scratch, "output")
        self._output_start = 0
        self._notes = NoteFile(Path(self.scratch, "notes"))
        self.so_far: ResultSoFar | None = None
        self.channel, theirs = Pipe()
        command = [sys.executable, "-u", "-m", "porter.runner.pool.worker"]
        command += [str(theirs.fileno()), str(self._log), str(file), *arguments]
        command += ["--capture=no", "--no-summary", "-o", f"cache_dir={self.scratch}/cache"]
        with theirs, self._log.open("ab") as log:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={**os.environ, **env, processes.SCRATCH: self.scratch},
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is the pool's to handle
            )

    @property
    def seconds(self) -> float:
        """How long it has been at its present step: the import, a test or its exit."""
        return time.monotonic() - self.since

    def begin_step(self) -> None:
        self.since = time.monotonic()
        self._output_start = self._log.stat().st_size
        self.so_far = None

    def notes(self) -> list[Note]:
        """The notes of the present test, or of the import."""
        found = self._notes.read_new()
        starts = [index for index, note in enumerate(found) if note.kind == STARTED]
        return found[max(starts, default=0) :]

    def give(self, test: str | None) -> None:
        if test is None:
            self.told_to_end = True
        else:
            self.held.append(test)
        with contextlib.suppress(OSError):  # its death is noticed at the next look
            self.channel.send(test)

    def output(self) -> str:
        """The end of what the present step printed."""
        with self._log.open("rb") as log:
            log.seek(max(self._output_start, self._log.stat().st_size - 1_000_000))
            return log.read().decode(errors="replace")

    def ask_for_stack(self) -> None:
        self.hung = True
        self.process.send_signal(signal.SIGUSR2)

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        # A process that is stuck in the driver cannot be killed, and must not hold up the run.
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(10)
        self.channel.close()
        self._notes.close()
        shutil.rmtree(self.scratch, ignore_errors=True)

    def cause_of_death(self) -> str:
        code = self.process.returncode
        if code >= 0:
            return f"it exited with status {code}"
        return signal.strsignal(-code) or f"signal {-code}"
