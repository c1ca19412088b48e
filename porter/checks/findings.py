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
GUARD = "leftover-guard"

NAMES = (
    STALE,
    DAMAGED,
    ORPHANED,
    NOT_PORTED,
    UNSAVED,
    REFUSED,
    CONFLICT,
    SYNTAX,
    UNDEFINED,
    MISSING_API,
    LOST_TEST,
    LOST_ASSERTION,
    GUARD,
)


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
