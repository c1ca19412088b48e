"""What the rewriter returns for a file."""

from typing import Literal

from msgspec import Struct

State = Literal["rewritten", "kept", "reported"]


class Reference(Struct, frozen=True, array_like=True):
    """One mention of CUDA, and what became of it."""

    line: int  # in the source that was given
    state: State
    rule: str
    text: str
    why: str = ""  # for one that is kept or reported
    test: str = ""  # `Class::test`, or empty outside a test
    # Set if it can keep code from running on an NPU, with no skip to show it.
    decides: str = ""  # completes "It decides ..."
    decided_at: tuple[int, ...] = ()  # the lines where it does
    also_decides: tuple[tuple[int, str], ...] = ()  # other lines, each with what it decides there


class Skip(Struct, frozen=True, array_like=True):
    """A test that the rules gave a skip decorator."""

    line: int
    test: str
    cause: str  # the thing that torch_npu lacks


class Port(Struct, frozen=True):
    source: bytes
    references: tuple[Reference, ...] = ()
    skips: tuple[Skip, ...] = ()
