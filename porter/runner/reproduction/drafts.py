"""Writes scripts that may show a failure, from the test's own statements and values.

A draft is only a guess. It counts for nothing until it has been run.
"""

import inspect
import linecache
import re
import traceback
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import Any

from msgspec import Struct

from porter.analysis.imports import imported_modules
from porter.analysis.steps import Step, Use, as_source, steps_to
from porter.runner.reproduction.preamble import Preamble, Unwritable, may_import

MOST_LINES = 80
MOST_CHARACTERS = 6000
_HARNESS = "torch.testing._internal"


class Draft(Struct, frozen=True):
    script: str
    failing_line: int  # where the statement that failed in the test begins
    # It computes everything from the test's arguments, and takes no result from the failed run.
    from_start: bool
    is_whole: bool  # from the start, and with every statement up to the one that failed


class Drafts(Struct):
    """What is known of one failed test."""

    drafts: list[Draft]
    file: str = ""  # which defines the test, from the folder of the tests
    source: str = ""  # of the test


def of_error(error: BaseException, folder: Path) -> Drafts:
    """Drafts from the test's own function, and from the two helpers nearest to the error."""
    while error.__cause__ and "Caused by " in str(error):  # the harness names the sample
        error = error.__cause__
    frames = [
        each for each in traceback.walk_tb(error.__traceback__) if _is_test_code(each, folder)
    ]
    own = [each for each in frames if _file_of(each[0]).is_relative_to(folder)]
    test = next((each for each in own if each[0].f_code.co_name.startswith("test")), None)
    found = Drafts([])
    if test:
        found.file = _file_of(test[0]).relative_to(folder).as_posix()
        found.source = inspect.getsource(test[0])
    for each in dict.fromkeys(filter(None, [test, *frames[-2:]])):
        frame, line = each
        # Reading a test's values runs the test's own code, which may raise anything.
        with suppress(Exception):
            steps = steps_to("".join(linecache.getlines(frame.f_code.co_filename)), line)
            found.drafts += _Drafter(frame, steps, is_test=each is test).drafts()
    found.drafts = list({draft.script: draft for draft in found.drafts}.values())
    return found


def _file_of(frame: FrameType) -> Path:
    return Path(frame.f_code.co_filename)


def _is_test_code(entry: tuple[FrameType, int], folder: Path) -> bool:
    frame = entry[0]
    if frame.f_code.co_name.startswith(("<", "assert")):
        return False
    in_harness = frame.f_globals.get("__name__", "").startswith(_HARNESS)
    return in_harness or _file_of(frame).is_relative_to(folder)


class _Drafter:
    def __init__(self, frame: FrameType, steps: list[Step], *, is_test: bool) -> None:
        self._variables: dict[str, Any] = {**frame.f_globals, **frame.f_locals}
        *self._earlier, self._last = steps
        self._is_test = is_test
        arguments = inspect.getargs(frame.f_code)
        given = {*arguments.args, arguments.varargs, arguments.varkw}
        self._results = {*frame.f_code.co_varnames, *frame.f_code.co_cellvars} - given

    def drafts(self) -> Iterator[Draft]:
        """The failed statement alone, then with those that it needs, then with all before it."""
        possible = self._possible()
        alone = [step for step in possible if step.kind == "context"]
        for steps in (alone, self._needed(possible), possible):
            with suppress(Unwritable):
                yield self._draft([*steps, self._last])

    def _possible(self) -> list[Step]:
        """The steps whose values can be written. What another one made is taken from the run."""
        possible: list[Step] = []
        for step in self._earlier:
            with suppress(Unwritable):
                made = {name for each in possible for name in each.binds}
                Preamble().define((use for use in step.uses if use[0] not in made), self._variables)
                possible.append(step)
        return possible

    def _needed(self, steps: list[Step]) -> list[Step]:
        """A step that is given a needed variable may change it."""
        wanted, needed = self._last.reads, []
        for step in reversed(steps):
            touched = step.binds | (step.reads & self._results if step.kind == "other" else set())
            if step.kind == "context" or (step.kind != "check" and touched & wanted):
                needed.append(step)
                wanted = (wanted - step.binds if step.kind == "assignment" else wanted) | step.reads
        return needed[::-1]

    def _draft(self, steps: Sequence[Step]) -> Draft:
        given: set[Use] = set()
        made: set[str] = set()
        for step in steps:
            given |= {use for use in step.uses if use[0] not in made}
            made |= step.binds
        preamble = Preamble()
        preamble.define(given, self._variables)
        script = re.sub(r"\n{3,}", "\n\n", f"{preamble.text()}\n\n") + f"{as_source(steps)}\n"
        lines = script.count("\n")
        if lines > MOST_LINES or len(script) > MOST_CHARACTERS:
            raise Unwritable
        if not all(map(may_import, imported_modules(script))):  # the test's own imports
            raise Unwritable
        taken = {name for name, _ in given} & self._results & self._variables.keys()
        from_start = self._is_test and not taken
        failing_line = lines - as_source([self._last]).count("\n")
        return Draft(
            script, failing_line, from_start, from_start and len(steps) > len(self._earlier)
        )
