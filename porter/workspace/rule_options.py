"""The settings that the rules get for one file."""

from msgspec import Struct

from porter import releases


class Options(Struct, frozen=True):
    """The settings that bear on one file. Tests are named `Class` or `Class::test`."""

    torch_npu: str = releases.DEFAULT
    rules_off: tuple[str, ...] = ()
    renames: tuple[tuple[str, str], ...] = ()
    preamble: bool = False  # add it even if there is nothing else to port
    only: tuple[str, ...] = ()  # port just these tests; empty for the whole file
    move_to_npu: tuple[str, ...] = ()  # "*" for every test of the file
