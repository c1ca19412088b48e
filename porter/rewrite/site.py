"""What a rule is told about one mention of CUDA, and what it answers."""

from typing import Literal, NamedTuple

from porter.rewrite.model import State

FIELD = "\0"  # stands for each `{...}` of an f-string, whose code is a site of its own

Kind = Literal[
    "name",  # a dotted name that starts with an import: Name or Attribute
    "member",  # the member of any other object: Attribute
    "move",  # `.cuda()` in a function that TorchScript compiles: Call
    "keyword",  # Arg
    "own",  # a name of the file's own: Name
    "import",  # `from torch... import ...`: ImportFrom
    "setting",  # an assignment to a switch of the test harness: Assign
    "string",  # SimpleString, also for an f-string
    "output",  # the text of an `.expect` file: SimpleString
    "comment",  # Comment
]
Guard = Literal["", "accelerator", "cuda"]


class Site(NamedTuple):
    """A fragment of code and the facts around it. Equal sites are ported alike, in any file."""

    kind: Kind
    code: str
    name: str = ""  # what a name resolves to; what a member is of, or a key is into
    use: str = ""  # see sites/usage.py: called, stored, member, docstring, reason, ...
    callee: str = ""  # the call that it is an argument of
    argument: str = ""  # by keyword or position; else the name that it is assigned or compared to
    member: str = ""  # the string beside it in `getattr(name, "member")`
    # What a guard protects: "against" (it skips where it is true), "triton", "library" (code that
    # is about the library it asks for), or "twice" (the test has the NPU's guard too).
    guards: str = ""
    keywords: tuple[str, ...] = ()  # of the call to it; for a keyword, the devices beside it
    positionals: int = 0
    prefix: str = ""  # of a string
    scripted: bool = False  # in a function that TorchScript compiles
    at_import: bool = False
    has_torch: bool = True  # whether `torch` is bound here


class RuleNote(NamedTuple):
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


class Traits(NamedTuple):
    """What the steps for a whole file need to know about a rule."""

    uses_device: bool = True  # a test in which the rule matches runs something on the device
    protects_import: bool = False  # without its change, importing the file would fail
    needs_preamble: bool = False  # a call that it keeps works only through transfer_to_npu


class RuleResult(NamedTuple):
    rule: str
    code: str
    notes: tuple[RuleNote, ...]
    traits: Traits
