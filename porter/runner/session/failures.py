"""Turns an exception into a failed result: its traceback, where it is, and its signature."""

import linecache
import os
import re
import sys
import traceback
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from types import TracebackType

import pytest

from porter.results import signatures
from porter.results.outcomes import Result
from porter.runtime import torch_npu_code

_RUNNER_MODULES = ("_pytest", "pluggy", "porter.runner", "unittest.case")
_VALUE_ASSERTION = re.compile(r"assert(?!.*(raises|warns))", re.IGNORECASE)


def describe(
    blank: Result, message: str, error: BaseException | None, folder: Path, *, in_teardown: bool
) -> Result:
    """`folder` is the one from which test ids are counted."""
    text = location = statement = raised_in = ""
    if error is not None:
        lines = traceback.format_exception(type(error), error, _without_runner(error))
        text = torch_npu_code.with_own_paths("".join(lines))
        # The harness wraps the errors of operator tests. The innermost is the one to show.
        frames = [frame for each in _causes(error) for frame in _frames(each)]
        own = [(file, line) for file, line, _ in frames if _is_in(file, folder)]
        if own:
            file, line = own[-1]
            location = f"{Path(file).relative_to(folder).as_posix()}:{line}"
            statement = statement_at(file, line)
        if frames:
            file, line, function = frames[-1]
            short = file.removeprefix(f"{folder}{os.sep}").rpartition(f"-packages{os.sep}")[2]
            raised_in = f"{short}:{line} in {function}"
    signature = signatures.of_failure(message, text, statement, in_teardown=in_teardown)
    return replace(
        blank.failed(message, text),
        location=location,
        statement=statement,
        raised_in=raised_in,
        signatures=(signature,),
    )


def statement_at(file: str, line: int) -> str:
    """The code at this line, and at the following ones until its brackets close."""
    text = ""
    for number in range(line, line + 20):
        text += linecache.getline(file, number)
        if sum(map(text.count, "([{")) <= sum(map(text.count, ")]}")):
            break
    return " ".join(text.split())


def compares_tensors(error: BaseException) -> bool:
    """Whether the error is from an assertion about a tensor, such as one of a wrong dtype."""
    tensor = getattr(sys.modules.get("torch"), "Tensor", ())
    for each in _causes(error):
        for frame, _ in traceback.walk_tb(each.__traceback__):
            if _VALUE_ASSERTION.match(frame.f_code.co_name):
                values = list(frame.f_locals.values())
                values += [v for group in values if type(group) in (list, tuple) for v in group]
                if any(issubclass(type(value), tensor) for value in values):
                    return True
    return False


def message_of(report: pytest.TestReport) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    return crash.message if crash else report.longreprtext


def _is_in(file: str, folder: Path) -> bool:
    """A repository may hold a virtual environment beside its tests."""
    return file.startswith(f"{folder}{os.sep}") and f"-packages{os.sep}" not in file


def _without_runner(error: BaseException) -> TracebackType | None:
    entry = error.__traceback__
    while entry and entry.tb_frame.f_globals.get("__name__", "").startswith(_RUNNER_MODULES):
        entry = entry.tb_next
    return entry


def _causes(error: BaseException) -> list[BaseException]:
    chain = [error]
    while (cause := chain[-1].__cause__) is not None and len(chain) < 50:  # it can be a circle
        chain.append(cause)
    return chain


def _frames(error: BaseException) -> Iterator[tuple[str, int, str]]:
    for frame, line in traceback.walk_tb(error.__traceback__):
        yield frame.f_code.co_filename, line or 0, frame.f_code.co_name
