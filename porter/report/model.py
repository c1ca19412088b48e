"""What a report says. The page gets it as JSON, and the Markdown is written from it."""

from msgspec import Struct, field

from porter.checks.findings import Finding

# A line of a diff: its sign, its number in the text that has it, and the line.
Row = tuple[str, int, str]


class Hunk(Struct, frozen=True, omit_defaults=True):
    rows: list[Row]
    test: str = ""
    reason: str = ""  # of a hand edit
    rules: list[str] = field(default_factory=list)  # that made a generated change


class Group(Struct, frozen=True):
    """Tests or lines that share a cause."""

    kind: str
    cause: str
    members: list[str]


class Change(Struct, frozen=True):
    """What became of a ported file since the base."""

    kind: str  # "newly ported", "changed", "no longer ported" or "unknown"
    hunks: list[Hunk]
    note: str = ""  # why there is nothing to show

    def lines(self, sign: str) -> int:
        return sum(row[0] == sign for hunk in self.hunks for row in hunk.rows)


class File(Struct):
    path: str
    hand_edits: list[Hunk] = field(default_factory=list)
    generated: list[Hunk] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    references: dict[str, int] = field(default_factory=dict)  # by state
    skips: list[Group] = field(default_factory=list)
    reported: list[Group] = field(default_factory=list)
    outcomes: dict[str, int] = field(default_factory=dict)
    results: list[Group] = field(default_factory=list)  # all but plain passes
    change: Change | None = None

    @property
    def folder(self) -> str:
        top, slash, _ = self.path.removeprefix("test/").partition("/")
        return top + slash if slash else "(top level)"


class Folder(Struct):
    name: str
    files: dict[str, int] = field(default_factory=dict)  # by the keys of FILE_STATES
    references: dict[str, int] = field(default_factory=dict)
    outcomes: dict[str, int] = field(default_factory=dict)


FILE_STATES = {
    "edited": "with hand edits",
    "ruled": "ported by rules alone",
    "copied": "with nothing to port",
    "left": "not ported",
}
REFERENCE_STATES = {"rewritten": "rewritten", "kept": "kept on purpose", "reported": "reported"}


class Report(Struct, frozen=True):
    facts: dict[str, str]
    notes: list[str]
    base: str
    simulated: bool
    total: Folder
    folders: list[Folder]
    files: list[File]
