"""Tells whether torch_npu prints a message of torch's with its own device's name in it.

The table is written by scripts/make_message_table.py, from the files of both packages.
"""

import json
import operator
import re
from collections.abc import Sequence
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

TABLE = Path(__file__).with_name("tables") / "phrases.json"
FEWEST_IN_TABLE = 3  # words beside the device's name
_FEWEST_IN_TEST = 2
_SIDE = 3

# Words, with the signs that join them in one message. Anything else may be a pattern or a field.
_WORDS_AFTER = re.compile(rf"(?:[ ,:'`]+[A-Za-z_]+\b){{0,{_SIDE}}}")
_WORD = re.compile(r"[A-Za-z_]+")


class Phrase(NamedTuple):
    before: tuple[str, ...]
    name: str
    after: tuple[str, ...]

    def __str__(self) -> str:
        return " ".join([*self.before, f"<{self.name}>", *self.after])


def around(text: str, start: int, end: int) -> Phrase:
    """The device's name between two offsets of a text, with the words beside it."""
    before = _words(text[max(start - 100, 0) : start][::-1])
    return Phrase(
        tuple(word[::-1] for word in before[::-1]), text[start:end], _words(text[end:][:100])
    )


def npu_spelling(phrase: Phrase) -> str | None:
    """What torch_npu prints for the device's name, if it is known to print the phrase."""
    for known, spelling in _table():
        before = shared_length(known.before[::-1], phrase.before[::-1])
        after = shared_length(known.after, phrase.after)
        # A test may quote less than the table has, but it must not differ from it.
        fits_before = before == min(len(known.before), len(phrase.before))
        fits_after = after == min(len(known.after), len(phrase.after))
        is_enough = before + after >= min(len(phrase.before) + len(phrase.after), FEWEST_IN_TABLE)
        if known.name == phrase.name and fits_before and fits_after and is_enough:
            return spelling if before + after >= _FEWEST_IN_TEST else None
    return None


def shared_length(one: Sequence[str], other: Sequence[str]) -> int:
    """How many items two sequences share from their start."""
    return sum(takewhile(bool, map(operator.eq, one, other)))


def _words(text: str) -> tuple[str, ...]:
    found = _WORDS_AFTER.match(text)
    return tuple(_WORD.findall(found[0])) if found else ()


@cache
def _table() -> list[tuple[Phrase, str]]:
    entries = []
    for key, spelling in json.loads(TABLE.read_bytes()).items():
        before, name, after = re.split("[<>]", key)
        entries.append((Phrase(tuple(before.split()), name, tuple(after.split())), spelling))
    return entries
