"""What a test's child processes did: they leave notes, as they exit, in a file that it reads."""

import atexit
import contextlib
import os
import tempfile

from porter.runner import activity, processes
from porter.simulator.limits import limits_met

VARIABLE = "PORTER_TEST_NOTES"
TOUCHED = "touched"  # any other note is a limit of the simulator


class Notes:
    def __init__(self) -> None:
        folder = os.environ.get(processes.SCRATCH)  # a worker that is killed cannot tidy up
        self._descriptor, self._path = tempfile.mkstemp(prefix="porter-notes-", dir=folder)
        os.environ[VARIABLE] = self._path

    def drain(self) -> list[str]:
        size = os.fstat(self._descriptor).st_size
        return os.read(self._descriptor, size).decode(errors="replace").splitlines()

    def close(self) -> None:
        os.close(self._descriptor)
        with contextlib.suppress(FileNotFoundError):
            os.unlink(self._path)


def report_at_exit() -> None:
    """In a child, once the runtime layer is up."""
    path, pid, before = os.environ[VARIABLE], os.getpid(), activity.reading()

    def report() -> None:
        if os.getpid() != pid:
            return
        notes = [TOUCHED] * (activity.reading() != before) + limits_met()
        with contextlib.suppress(OSError), open(os.open(path, os.O_WRONLY | os.O_APPEND), "w") as f:
            f.writelines(note + "\n" for note in notes)

    atexit.register(report)
