"""Notes on what happened during a test, which any of its processes can leave for the runner.

Each note is one line, appended at once to the file that `PORTER_TEST_NOTES` names. It is there
even if the process then hangs or is killed. The simulator's native code writes the same lines.
"""

import contextlib
import os
from pathlib import Path
from typing import NamedTuple

VARIABLE = "PORTER_TEST_NOTES"

STARTED = "started"  # the test `what` begins
TOUCHED = "touched"  # a child process used the device
FORKED = "forked"  # a rank was forked, and did not import torch itself
RANK_SKIPPED = "rank-skipped"  # a rank skipped the test, for the reason `what`
FALLBACK = "fallback"  # torch_npu ran the operator `what` on the CPU
PATCH = "patch"  # the test ran through the runtime patch `what`
OTHER_COMPILER = "other-compiler"  # the C++ generator stood in for torch_npu's, because `what`
# Only with PORTER_SIM_WRONG: a kernel computed numbers; the test read values of any tensor.
COMPUTED, READ = "computed", "read"
COMPARED = "compared"  # it failed inside an assertion that was given a tensor
FATAL = "fatal"  # the whole run must stop, and `what` says why
# Limits of the simulator. porter.simulator.limits says what each kind means.
REFUSED = "refused"
GAP = "gap"
INEXACT = "inexact"
DIED = "died"  # a child process ended on the error `what`

_path = os.environ.get(VARIABLE, "")


class Note(NamedTuple):
    kind: str
    pid: int
    what: str
    sign: str  # words by which to know an error that this caused


def write(kind: str, what: str = "", sign: str = "") -> None:
    """Leave a note. Outside a test run, this does nothing."""
    fields = [" ".join(field.split()) for field in (kind, str(os.getpid()), what, sign)]
    with contextlib.suppress(OSError):
        descriptor = os.open(current_file(), os.O_WRONLY | os.O_APPEND)
        try:
            os.write(descriptor, ("\t".join(fields) + "\n").encode(errors="replace"))
        finally:
            os.close(descriptor)


def current_file() -> str:
    """The last name is remembered, because some tests clear the environment."""
    global _path
    _path = os.environ.get(VARIABLE, _path)
    return _path


class NoteFile:
    """Reads a file of notes as it grows."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._descriptor = os.open(path, os.O_RDONLY | os.O_CREAT, 0o600)
        self._unfinished_line = b""

    def receive_notes(self) -> None:
        """Have this process, and those that it starts, write here."""
        os.environ[VARIABLE] = str(self.path)
        current_file()

    def read_new(self) -> list[Note]:
        """The notes that were written since the last call."""
        data = self._unfinished_line
        while chunk := os.read(self._descriptor, 1 << 16):
            data += chunk
        *lines, self._unfinished_line = data.split(b"\n")
        rows = (line.decode(errors="replace").split("\t") for line in lines)
        return [Note(row[0], int(row[1]), row[2], row[3]) for row in rows if len(row) == 4]

    def close(self) -> None:
        os.close(self._descriptor)
