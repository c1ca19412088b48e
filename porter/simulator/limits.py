"""What the simulator does not do, kept apart from what a test found. Imports no torch."""

import re
from collections.abc import Callable

SLEEP = "work left pending by _sleep"

# The stand-in runtime words its errors the same way.
_OURS = re.compile(r"Not simulated by porter: `([^`\n]+)`")
# torch_npu's words for an operator that it calls directly, and finds no library for.
_NO_OPERATOR = re.compile(r"\b(aclnn\w+) or aclnn\w+ not in libopapi\.so")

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
    found = _OURS.search(text) or _NO_OPERATOR.search(text)
    return found[1] if found else None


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
