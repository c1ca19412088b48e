"""Checks, while a file is imported in a fork, that the fork gives what a fresh interpreter would.

The server has imported some modules ahead. That is the same only if the file imports each of them
itself, and nothing that ran before could have changed that import.
"""

import builtins
import os
import site
import sys
import sysconfig
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import Any, NoReturn
from unittest import mock

from porter.results import notes
from porter.runner import preloads

_LIBRARIES = tuple(
    f"{folder}{os.sep}"
    for folder in (
        *map(sysconfig.get_path, ("stdlib", "platstdlib")),
        *site.getsitepackages(),
        site.getusersitepackages(),
        Path(preloads.__file__).parent.parent,
    )
)
# The runner sets these in each worker.
OWN_VARIABLES = ("PYTEST_", "PORTER_DEVICE", notes.VARIABLE)
read_ahead: set[str] = set()  # the variables that Python code read while a server imported it


@contextmanager
def recording_reads() -> Iterator[None]:
    read = type(os.environ).__getitem__

    def record_and_read(environment: Any, name: Any) -> Any:
        read_ahead.add(name)
        return read(environment, name)

    with mock.patch.object(type(os.environ), "__getitem__", record_and_read):
        yield


class ForkCheck:
    """`start_again` gets the modules that may be imported ahead, if they are not all."""

    def __init__(
        self, ahead: Sequence[str], start_again: Callable[[tuple[str, ...]], NoReturn]
    ) -> None:
        self._ahead = [name for name in ahead if name in sys.modules]
        self._waiting = set(self._ahead)  # the file has not imported these yet
        self._start_again = start_again
        self._environment, self._modules = _environment(), set(sys.modules)
        self._import = builtins.__import__
        if self._waiting:
            builtins.__import__ = self._watched_import

    def finish(self) -> None:
        """Call this after the file is imported."""
        if self._waiting:
            self._give_up()

    def _watched_import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        names = [name, *(f"{name}.{each}" for each in fromlist or ())] if not level else []
        reached = self._waiting.intersection(preloads.included_in(names))
        if reached and (running := _running_user_code(sys._getframe(1))):
            if _environment() != self._environment or not self._only_harmless_code_ran(running):
                self._give_up()
            self._waiting -= reached
            if not self._waiting and builtins.__import__ == self._watched_import:
                builtins.__import__ = self._import
        return self._import(name, globals, locals, fromlist, level)

    def _only_harmless_code_ran(self, running: list[FrameType]) -> bool:
        if any(frame.f_code.co_name != "<module>" for frame in running):
            return False
        new = (sys.modules[name] for name in sys.modules.keys() - self._modules)
        files = filter(_is_user_code, (getattr(each, "__file__", None) or "" for each in new))
        lines: dict[str, int | None] = dict.fromkeys(files)
        lines |= {frame.f_code.co_filename: frame.f_lineno for frame in running}
        return all(preloads.is_harmless(Path(file), line) for file, line in lines.items())

    def _give_up(self) -> NoReturn:
        fitting = tuple(name for name in self._ahead if name not in self._waiting)
        self._start_again(fitting if preloads.TORCH in fitting else ())


def _environment() -> dict[str, str]:
    return {k: value for k, value in os.environ.items() if not k.startswith(OWN_VARIABLES)}


def _is_user_code(file: str) -> bool:
    return not file.startswith(_LIBRARIES) and os.path.isfile(file)


def _running_user_code(frame: FrameType | None) -> list[FrameType]:
    frames = []
    while frame:
        if _is_user_code(frame.f_code.co_filename):
            frames.append(frame)
        frame = frame.f_back
    return frames
