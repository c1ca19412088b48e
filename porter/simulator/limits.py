"""Records the limits of the simulator that a test meets. Imports no torch.

The runner calls a test "not simulated" only because of these records. There are three kinds:

- Refused: the simulator raised `NotSimulated`. It explains that error, and a test that catches
  the error and passes has shown nothing.
- Gap: something raised an error that hardware may not raise. It explains that error, but a test
  may rightly expect it.
- Inexact: nothing was raised, but the test saw something that differs on hardware. It explains
  a failed check of that thing, and nothing else.
"""

import ctypes
import functools
import re
import sys
from typing import Any

from porter.results import notes

GENERATED_CODE = "the code that inductor generates for an NPU"
# What a failed statement must mention for the limit to explain it.
_CHECKED_BY = {GENERATED_CODE: "code|metrics|FileCheck|kernel|source"}

_WORDING = re.compile(r"Not simulated by porter: `([^`\n]+)`")
_ASCEND_LIBRARY = re.compile(
    r"\b(lib(?:ascend\w+|atb|dcmi|lcal|ms_tools_ext|nnopbase|shmem)\.so): cannot open"
)


class NotSimulated(RuntimeError):
    """An operator or call that needs a real NPU. Making this error records the limit."""

    def __init__(self, what: str) -> None:
        super().__init__(what)
        # Data loaders and other carriers of errors make a new one from the old one's text.
        if not not_simulated(what):
            notes.write(notes.REFUSED, what, _wording(what))

    def __str__(self) -> str:
        what = self.args[0]
        return what if not_simulated(what) else _wording(what)


class MissingLibrary(OSError):
    """Its own record: torch_npu keeps this error from its import, and raises it in a later test."""

    def __init__(self, error: object, library: str = "") -> None:
        super().__init__(str(error))
        self.library = library


def _wording(what: str) -> str:
    """The native code words its errors in the same way."""
    return f"Not simulated by porter: `{what}`. It needs a real NPU."


def not_simulated(text: str) -> str | None:
    """The operator or call that the text of a `NotSimulated` error names."""
    found = _WORDING.search(text)
    return found[1] if found else None


def gap(what: str, error_words: str) -> None:
    """Record that an error with these words is about to be raised because of the simulator."""
    notes.write(notes.GAP, what, error_words)


def note(what: str) -> None:
    """Record that the test saw something that the simulator gives only roughly."""
    notes.write(notes.INEXACT, what, _CHECKED_BY.get(what, ""))


def record_missing_software() -> None:
    """Record each search for a part of Ascend's software that is not installed here."""
    sys.meta_path.append(_MissingTriton())
    load = ctypes.CDLL.__init__

    @functools.wraps(load)
    def load_or_record(*arguments: Any, **keywords: Any) -> None:
        try:
            load(*arguments, **keywords)
        except OSError as error:
            if found := _ASCEND_LIBRARY.search(str(error)):
                gap(found[1], found[0])
                raise MissingLibrary(error, found[1]) from None
            raise

    ctypes.CDLL.__init__ = load_or_record  # type: ignore[method-assign]


class _MissingTriton:
    """The last finder, so it is asked only for modules that are not installed."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "triton":
            gap(name, "No module named 'triton'")
