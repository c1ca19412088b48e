"""What a finding is, and the stable name of each kind."""

from msgspec import Struct

STALE = "stale-diff"
DAMAGED = "damaged-diff"
ORPHANED = "orphaned-diff"
NOT_PORTED = "not-ported"
UNSAVED = "unsaved-edit"
REFUSED = "cannot-port"
CONFLICT = "conflict-marker"
SYNTAX = "syntax-error"
UNDEFINED = "undefined-name"
MISSING_API = "missing-api"
LOST_TEST = "lost-test"
LOST_ASSERTION = "lost-assertion"
BYPASSED_TEST = "bypassed-test"
BYPASSED_ASSERTION = "bypassed-assertion"
FEWER_CASES = "fewer-cases"
GUARD = "leftover-guard"
HIDES_EVERY_TEST = "hides-every-test"

RENAMED = " is renamed to "  # in the cause of a lost test that is still there under another name

KEEP_TEST = "Put it back. If it cannot pass, skip it with a reason or record a known failure."
KEEP_ASSERTION = "Put it back, or replace it with one that holds on the NPU."

# What each kind means, the most serious first. Annotations and the review page use this order.
MEANINGS = {
    CONFLICT: "A conflict is not resolved.",
    DAMAGED: "A stored diff does not apply, or does not give the file that it names.",
    SYNTAX: "The ported file does not compile.",
    HIDES_EVERY_TEST: "A known failure matches every test.",
    LOST_TEST: "A test that upstream has would not be collected.",
    LOST_ASSERTION: "An assertion that upstream has can no longer fail.",
    BYPASSED_TEST: "A hand edit may keep a test from running, or from failing.",
    BYPASSED_ASSERTION: "A hand edit adds a way around an assertion.",
    FEWER_CASES: "A hand edit may leave a loop or a parametrized test with fewer cases.",
    GUARD: "A guard still asks for CUDA, so tests would not run on an NPU.",
    UNDEFINED: "A name is used and never defined.",
    MISSING_API: "A test uses something that torch_npu lacks, and is not skipped.",
    REFUSED: "The rules cannot port the file.",
    UNSAVED: "A file in generated/ has edits that no diff holds.",
    STALE: "Upstream, the rules or the settings changed after the diff was made.",
    ORPHANED: "A diff is for a file that upstream does not have.",
    NOT_PORTED: "The file has something to port, and has no diff.",
}


def kind(name: str, meaning: str) -> str:
    """Declares a kind that only one check reports, from that check's own file."""
    MEANINGS[name] = meaning
    return name


class Finding(Struct, frozen=True, order=True):
    file: str  # "test/nn/test_dropout.py"
    line: int  # in the final file; 0 for a fault of a diff
    finding: str
    cause: str
    mend: str
    # The stored diff to look at, from the workspace root: generated/ is in no pull request.
    diff: str = ""
    diff_line: int = 1
    accepted: str = ""  # the reason that the settings give
    upstream_line: int = 0  # the line of upstream's file that it is about; 0 for a fault of a diff

    @property
    def place(self) -> str:
        if self.line:
            return f"generated/{self.file}:{self.line}"
        return f"{self.diff or f'upstream_tests/{self.file}'}:{self.diff_line}"

    @property
    def is_rename(self) -> bool:
        return self.finding == LOST_TEST and RENAMED in self.cause


def by_seriousness(finding: Finding) -> tuple[int, bool, Finding]:
    """A sort key that puts the most serious kind first, and deleted tests before renamed ones."""
    return list(MEANINGS).index(finding.finding), finding.is_rename, finding
