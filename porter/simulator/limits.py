"""What the simulator does not do, kept apart from what a test found. Imports no torch."""

import os
import re
from collections.abc import Callable

SLEEP = "work left pending by _sleep"
GENERATED_CODE = "the code that inductor generates for an NPU"
# A test that meets only these and passes has still shown something.
EXPLAIN_FAILURES = (SLEEP, GENERATED_CODE)

# The stand-in runtime words its errors the same way.
_OURS = re.compile(r"Not simulated by porter: `([^`\n]+)`")
# Other people's words for a part of Ascend's software that is looked for and is not here.
_MISSING = (
    re.compile(r"\b(aclnn\w+) or aclnn\w+ not in libopapi\.so"),
    re.compile(r"Error: Failed to find function ?(acl\w+)"),
    re.compile(r"\b(lib(?:ascend\w+|atb|dcmi|lcal|ms_tools_ext|nnopbase|shmem)\.so): cannot open"),
    re.compile(r"Error: No module named '(triton)'"),
)
_OUT_OF_MEMORY = re.compile(
    r"OutOfMemoryError: NPU out of memory\. Tried to allocate ([\d.]+) (\w+) "
    r"\(NPU \d+; ([\d.]+ \w+) total capacity; ([\d.]+) (\w+) already allocated;([^)]*)\)"
)
_BYTES = {"KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}
_MEMORY_OF_A_CARD = 64 << 30

_met: dict[str, None] = {}
_sources: list[Callable[[], list[str]]] = []


class NotSimulated(RuntimeError):
    """An op or call that only a real NPU can carry out. Making one counts as meeting the limit."""

    def __init__(self, what: str) -> None:
        super().__init__(what)
        note(not_simulated(what) or what)

    def __str__(self) -> str:
        # Data loaders and other carriers of errors make a new one from the old one's text.
        what = self.args[0]
        wording = f"Not simulated by porter: `{what}`. It needs a real NPU."
        return what if not_simulated(what) else wording


def not_simulated(text: str) -> str | None:
    """The op or call that a not-simulated error names, wherever in `text` the error stands."""
    for pattern in (_OURS, *_MISSING):
        if found := pattern.search(text):
            return found[1]
    return _lack_of_memory(text)


def _lack_of_memory(text: str) -> str | None:
    """Running out of the default memory, where a real card would not have, is no result either."""
    found = _OUT_OF_MEMORY.search(text)
    if not found or os.environ.get("PORTER_SIM_MEMORY", "").strip():
        return None
    wanted, wanted_unit, capacity, used, used_unit, rest = found.groups()
    needed = float(wanted) * _BYTES.get(wanted_unit, 1) + float(used) * _BYTES.get(used_unit, 1)
    if needed > _MEMORY_OF_A_CARD or "allowed" in rest:  # the test set a fraction itself
        return None
    return f"more than {capacity} of device memory"


def note(what: str) -> None:
    _met[what] = None


def watch(source: Callable[[], list[str]]) -> None:
    """Also report the limits that `source` drains."""
    _sources.append(source)


def limits_met() -> list[str]:
    """The limits met in this process since the last call, even if their errors were caught."""
    met = [*_met, *(what for source in _sources for what in source())]
    _met.clear()
    return list(dict.fromkeys(met))
