"""What a rule is told about one mention of CUDA, and what it answers."""

from typing import Literal, NamedTuple

from porter.rewrite.model import State

FIELD = "\0"  # stands for each `{...}` of an f-string

Kind = Literal["name", "member", "move", "keyword", "own", "import", "setting", "string", "comment"]
Guard = Literal["", "accelerator", "cuda"]


class Site(NamedTuple):
    """A fragment of code and the facts around it. Equal sites port alike, in any file."""

    kind: Kind
    code: str
    name: str = ""  # what a name resolves to; what a member is of, or a key is into
    use: str = ""  # see roles.py: called, stored, parsed, member, docstring, reason, ...
    callee: str = ""  # the call that it is an argument of
    argument: str = ""  # by keyword or position; else the name that it is assigned or compared to
    member: str = ""  # the string beside it in `getattr(name, "member")`
    guards: str = ""  # against (it skips where it holds), triton, or twice (its twin is there too)
    keywords: tuple[str, ...] = ()  # of the call to it
    positionals: int = 0
    prefix: str = ""  # of a string
    scripted: bool = False  # in a function that TorchScript compiles
    at_import: bool = False
    has_torch: bool = True  # whether `torch` is bound here


class Note(NamedTuple):
    """What became of a mention."""

    state: State
    text: str
    why: str = ""
    line: int = 0  # counted from the fragment's first
    lacks: str = ""  # what a test that gets here cannot work without
    optional: bool = False  # a setting that has no effect: only a test that names it is about it
    guard: Guard = ""  # what it asks for, if it is one
    harmless: bool = False  # known not to change what runs
    expected: bool = False  # text that matters only in a test that uses the device
    prose: bool = False  # reworded only along with the code that it describes


class Outcome(NamedTuple):
    rule: str
    code: str
    notes: tuple[Note, ...]
