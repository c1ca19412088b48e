"""What a test's child processes did: they leave notes in a file that it reads."""

import atexit
import contextlib
import os
import tempfile

from porter.runner import processes
from porter.runner.session import device_activity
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
    from multiprocessing.connection import Connection

    path, pid, last = os.environ[VARIABLE], os.getpid(), device_activity.reading()

    def report() -> None:
        nonlocal last
        if os.getpid() != pid:
            return
        before, last = last, device_activity.reading()
        if notes := [TOUCHED] * (last != before) + limits_met():
            with contextlib.suppress(OSError):
                descriptor = os.open(path, os.O_WRONLY | os.O_APPEND)
                os.write(descriptor, "".join(note + "\n" for note in notes).encode())
                os.close(descriptor)

    # A child that serves many tests, or is killed in the end, answers through a pipe or queue.
    send = Connection._send_bytes  # type: ignore[attr-defined]

    def report_and_send(connection: object, data: bytes) -> None:
        report()
        send(connection, data)

    Connection._send_bytes = report_and_send  # type: ignore[attr-defined]
    atexit.register(report)
