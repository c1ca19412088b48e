"""What goes into the rewriter and what comes out."""

from typing import Literal

from msgspec import Struct

State = Literal["rewritten", "kept", "reported"]
# What a guard does to its tests on an NPU. One that hides them leaves no skip in the results.
Effect = Literal["", "skips", "hides"]


class Options(Struct, frozen=True):
    """The settings that bear on one file. Tests are named `Class` or `Class::test`."""

    torch_npu: str = "2.13.0"
    rules_off: tuple[str, ...] = ()
    renames: tuple[tuple[str, str], ...] = ()
    preamble: bool = False  # add it even if there is nothing else to port
    only: tuple[str, ...] = ()  # port just these tests; empty for the whole file
    move_to_npu: tuple[str, ...] = ()  # "*" for every test of the file


class Reference(Struct, frozen=True, array_like=True):
    """One mention of CUDA, and what became of it."""

    line: int  # in the source that was given
    state: State
    rule: str
    text: str
    why: str = ""  # for one that is kept or reported
    test: str = ""  # `Class::test`, or empty outside a test
    effect: Effect = ""  # of a guard, as it stands in the source that was given


class Skip(Struct, frozen=True, array_like=True):
    """A test that the rules gave a skip decorator."""

    line: int
    test: str
    cause: str  # the thing that torch_npu lacks


class Port(Struct, frozen=True):
    source: bytes
    references: tuple[Reference, ...] = ()
    skips: tuple[Skip, ...] = ()
