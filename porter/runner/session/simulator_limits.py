"""Decides whether a limit that the simulator recorded during a test explains its failure.

Text alone never does: an error counts only if it carries the words of a recorded limit.
"""

import dis
import os
import re
from collections.abc import Iterable, Iterator

from porter.results import notes
from porter.results.notes import Note
from porter.simulator import inductor, limits, machine

KINDS = (notes.REFUSED, notes.GAP, notes.INEXACT, notes.DIED)
# A mistake in the test's own code. No child process or inexact value accounts for one.
_MISTAKES = (NameError, LookupError, AttributeError, TypeError, ImportError, ArithmeticError)
_REAL_MEMORY = 64 << 30
_TOO_LITTLE_MEMORY = re.compile(
    r"(insufficient|not enough|n.t have enough)( \S+){0,2} memory"
    r"|(requires?|needs?|at least)\b.*\d ?Gi?B\b",
    re.IGNORECASE,
)
_OF_THE_HOST = re.compile(r"\b(cpu|host|system) memory", re.IGNORECASE)
_NO_TRITON = re.compile(
    r"\b(requires?|needs?)\b.*\btriton\b(?!\.\w| tma| cpu)"  # not one of its parts
    r"|triton (is )?not (available|found)(?! for)",
    re.IGNORECASE,
)


def refused(met: Iterable[Note]) -> str | None:
    """The first call that the simulator refused. A test that passes after it has shown nothing."""
    return next((note.what for note in met if note.kind == notes.REFUSED), None)


def behind_skip(reason: str) -> str | None:
    """What this machine lacks, if a test or a file skipped for lack of Triton or of memory.

    There is no record of this: files ask for both while they are imported.
    """
    if _NO_TRITON.search(reason) and (why := inductor.why_fallback()):
        return f"Triton ({reason}). {why}"
    if not _TOO_LITTLE_MEMORY.search(reason):
        return None
    if _OF_THE_HOST.search(reason):
        return f"more memory than this machine has free ({reason})"
    if (memory := machine.from_environment().memory) >= _REAL_MEMORY:
        return None
    return f"more than {memory >> 20} MiB of memory, which PORTER_SIM_MEMORY sets ({reason})"


def explaining(met: list[Note], error: BaseException, statement: str, output: str) -> str | None:
    """The limit that caused this error, if one did."""
    for each in _wrapped_errors(error):
        if isinstance(each, limits.MissingLibrary):
            return each.library
    said = "\n".join(_text(each) for each in _wrapped_errors(error))
    is_mistake = isinstance(error, _MISTAKES)
    for note in met:
        if note.kind in (notes.REFUSED, notes.GAP):
            if note.sign in said or (not is_mistake and _ended_a_child(note, met, output)):
                return note.what
        elif note.kind == notes.INEXACT and note.sign:
            # The failed line of a long chain of checks may be only `).run(`.
            checker = "FileCheck" if "Expected to " in said and "From CHECK" in said else ""
            is_check = checker or (isinstance(error, AssertionError) and "Tensor-likes" not in said)
            if is_check and re.search(note.sign, checker or statement, re.IGNORECASE):
                return note.what
    return None


def _ended_a_child(note: Note, met: list[Note], output: str) -> bool:
    if note.pid == os.getpid():
        return False
    last_errors = [each.what for each in met if each.kind == notes.DIED and each.pid == note.pid]
    # A child of multiprocessing only prints the error that ends it.
    printed = output.partition("Traceback (most recent call last)")[2]
    return any(note.sign in text for text in (*last_errors, printed))


def _wrapped_errors(error: BaseException) -> Iterator[BaseException]:
    """The error, and each one that it was raised in place of.

    An error that merely happened inside an `except` block does not stand for the one caught.
    """
    seen = set()
    each: BaseException | None = error
    while each is not None and id(each) not in seen:
        seen.add(id(each))
        yield each
        replaces = each.__suppress_context__ or _raised_by_the_handler(each)
        each = each.__cause__ or (each.__context__ if replaces else None)


def _raised_by_the_handler(error: BaseException) -> bool:
    """Whether it comes from a `raise` statement in the block that caught its context."""
    caught = error.__context__ and error.__context__.__traceback__
    last = error.__traceback__
    if not caught or last is None or isinstance(error, AssertionError):
        return False
    while last.tb_next:
        last = last.tb_next
    instruction = dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]]
    return last.tb_frame is caught.tb_frame and instruction == "RAISE_VARARGS"


def _text(error: BaseException) -> str:
    try:
        return f"{error}\n{getattr(error, 'stderr', '')}\n{getattr(error, 'output', '')}"
    except Exception:  # a test's own class with a broken __str__
        return ""
