"""What the pool and a worker tell each other.

After the task, the pool sends only the name of each test to run, and None at the end.
A worker sends a `PorterError` if nothing can run: the installation is at fault, not the file.
"""

from dataclasses import dataclass
from pathlib import Path

from porter.results.outcomes import Place, Result

OUTPUT = "output"  # the file in a worker's scratch folder to which it prints


def is_setting(step: str) -> bool:
    """A fork server's step is a module to import, or a variable to set, as `NAME=value`."""
    return "=" in step


@dataclass
class Forked:
    pid: int


@dataclass
class WorkerTask:
    file: Path
    arguments: list[str]  # pytest's options
    scratch: str
    preloads: tuple[str, ...]
    forks_ranks: bool
    most_devices: int  # that the pool would simulate for a test that asks for them


@dataclass
class CountDevices:
    """In place of a task. The answer is a number, or an error."""


@dataclass
class TryDevice:
    """In place of a task. The answer says what is wrong with the first device, or is None."""


@dataclass
class Unfit:
    """The file needs a process in which only these modules were imported ahead."""

    preloads: tuple[str, ...]


@dataclass
class Collected:
    tests: dict[str, str]  # each with the function that it runs, as `Class::test`
    uncollected: list[Result]  # of the file, or of classes in it
    place: Place


@dataclass
class ResultSoFar:
    """Sent before a step that may hang or crash, so that the test's own error is not lost."""

    result: Result
    probing: bool  # the step is the check of the device


@dataclass
class Finished:
    result: Result
    poisoned: bool
    device_works: bool  # this process has used one, and it passed the check after the test


@dataclass
class Facts:
    values: dict[str, str]
