"""What following a value gives: the next places that it reaches, and what it decides."""

from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from porter.analysis.scopes import Path


class ValueKind(Enum):
    """How a value differs between an NPU and a GPU."""

    TEXT = "It is the same text, but it names CUDA, so it matches other things."
    ANSWER = "It is an answer about the machine."
    CHOICE = "It was chosen or computed by such an answer."
    ITEM = "It is a collection of the same length, but it holds such a choice."


class Step(NamedTuple):
    path: Path
    kind: ValueKind


class Decision(NamedTuple):
    path: Path
    what: str  # completes "The reference decides ..."


Consequences = Iterator[Step | Decision]

COLLECTED = "which tests are collected"
GENERATED = "which tests are generated"
EXPORTED = "a value that other files use"
CALLED = "whether a call is made"
LOOPED = "how often a loop runs"
ASSERTED = "whether an assertion checks anything"
