"""What a report holds. The page gets it as JSON, and the Markdown is written from it.

Lines count from 1 here, as they do on the screen.
"""

from typing import Literal

from msgspec import Struct, field

from porter.checks.findings import Finding

FILE_STATES = {
    "edited": "with hand edits",
    "ruled": "ported by rules alone",
    "copied": "with nothing to port",
    "left": "not ported",
}
REFERENCE_STATES = {"rewritten": "rewritten", "kept": "kept on purpose", "reported": "reported"}

Status = Literal["added", "changed", "removed"]


class Span(Struct, frozen=True, array_like=True):
    """Neighbouring lines of an old and a new text, which are all changed or all unchanged."""

    old: int  # the number of the first line on each side
    new: int
    before: list[str]
    after: list[str] | None  # None if the lines are unchanged


class ShownEdit(Struct, frozen=True):
    file: str
    line: int  # in the ported file
    test: str
    reason: str
    spans: list[Span]  # the rules' output beside the ported file


class Rewrite(Struct, frozen=True, array_like=True):
    """One thing that a rule did: to a CUDA reference, to a test that it skips, or to a file."""

    rule: str
    state: str  # a key of REFERENCE_STATES, "skipped" or "other"
    text: str
    result: str  # what the text became, or why it stayed
    test: str
    spans: list[Span]  # upstream beside the ported file
    edited: bool = False  # a hand edit then changed these lines


class Origin(Struct, frozen=True):
    """The hand edit or the rule that led to a finding."""

    kind: Literal["hand edit", "unsaved edit", "rule"]
    name: str  # the edit's reason, or the rule's name
    line: int  # in the ported file
    certain: bool = True
    note: str = ""  # why a rule left the line as it is


class LocatedFinding(Struct):
    """A finding with the lines that it is about."""

    finding: Finding
    test: str = ""
    spans: list[Span] = field(default_factory=list)
    sides: tuple[str, ...] = ("Upstream", "Port")  # one title if there is only one text
    marks: tuple[int, int] = (0, 0)  # the line to point at on each side, or 0
    origins: list[Origin] | None = None  # empty if porter cannot tell; None for a diff's fault
    is_new: bool = False
    is_rename: bool = False
    key: str = ""  # names it in an address of the page, whatever its line


class ResultDetail(Struct, frozen=True, omit_defaults=True):
    message: str
    traceback: str
    command: str
    output: str = ""
    location: str = ""
    statement: str = ""
    raised_in: str = ""
    evidence: str = ""


class ResultRow(Struct, frozen=True, array_like=True):
    file: str
    test: str
    owner: str = ""
    place: str = ""  # where it ran, if the results are from more than one place
    patches: str = ""  # the patches to torch_npu that it ran through
    device: str = ""  # "npu" or "sim", if the results say


class ResultGroup(Struct, frozen=True):
    """Results with one outcome and one cause."""

    name: str
    outcome: str
    category: str
    cause: str
    where: str  # the failing statement, if the cause alone says too little
    rows: list[ResultRow]
    details: list[ResultDetail]  # one for each row of a failure, and otherwise empty


class FileSummary(Struct, frozen=True):
    file: str
    state: str  # a key of FILE_STATES, or "" for a file that is not Python
    edits: int
    rewrites: dict[str, int]  # by state
    outcomes: dict[str, int]


class EditChange(Struct, frozen=True):
    status: Status
    edit: ShownEdit
    old_reason: str = ""  # if the reason has changed
    against_base: bool = False  # the spans compare the two ported files


class SkipChange(Struct, frozen=True):
    """A test that is skipped on only one side."""

    status: Status
    file: str
    line: int
    test: str
    statement: str
    by: str


class ListChange(Struct, frozen=True):
    """A change to a known failure, an `accept` entry or another setting."""

    status: Status
    file: str  # the test file that it is about, if it names one
    name: str
    before: str
    after: str


class FileChange(Struct, frozen=True):
    """Changed lines that are not hand edits."""

    file: str
    title: str
    rules: list[str]
    added: int
    removed: int
    spans: list[Span]
    left_out: int  # changes that are not in `spans`


class BranchChanges(Struct):
    """What a branch changes since it left its base."""

    base: str
    commit: str
    files: list[str] = field(default_factory=list)  # whose port has changed
    resolved: list[LocatedFinding] = field(default_factory=list)
    edits: list[EditChange] = field(default_factory=list)
    skips: list[SkipChange] = field(default_factory=list)
    known_failures: list[ListChange] = field(default_factory=list)
    accept: list[ListChange] = field(default_factory=list)
    settings: list[ListChange] = field(default_factory=list)
    rule_output: list[FileChange] = field(default_factory=list)
    other_files: list[FileChange] = field(default_factory=list)
    not_compared: dict[str, str] = field(default_factory=dict)  # why, for each file


class Report(Struct):
    """With a branch, the lists about the whole tree are empty."""

    facts: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    findings: list[LocatedFinding] = field(default_factory=list)
    results: list[ResultGroup] = field(default_factory=list)
    branch: BranchChanges | None = None
    unfinished: str = ""  # why the test run lacks results that it should have
    files: list[FileSummary] = field(default_factory=list)
    edits: list[ShownEdit] = field(default_factory=list)
    rewrites: dict[str, list[Rewrite]] = field(default_factory=dict)  # by file
