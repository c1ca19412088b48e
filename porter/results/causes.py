"""Groups failures by cause: a category, and the error without what changes from run to run."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

from porter.results import outcomes, signatures
from porter.results.outcomes import Result

_DTYPE = r"(DT_[A-Z]|dtype|data ?type|scalar ?type|double\b|b?float\d\d|complex)"
# The first that matches the error decides.
_CATEGORIES = [
    (name, re.compile(pattern, re.IGNORECASE))
    for name, pattern in [
        ("message-mismatch", r'" does not match "|regex (pattern did not|didn.t) match'),
        ("message-mismatch", r"(error|exception|warning)\W{0,3} not (raised|triggered)"),
        ("message-mismatch", r"^Failed: DID NOT (RAISE|WARN)"),
        ("race", r"race between streams"),
        ("crash", r"\b(UCE|MULTI BIT ECC|SUSPECT (MEM|REMOTE)|HCCS LINK) ERROR|OP RETRY FAILED"),
        ("memory", r"out ?of ?memory|MemoryError|\b207001\b|failed to allocate|leak.{0,40}bytes"),
        ("port", r"not compiled with cuda|'\w{0,20}CUDA' backend|no (expect file|accepted output)"),
        ("port", r"^(Name|Import|ModuleNotFound|Syntax)Error|^AttributeError: module "),
        ("shape", r"(larger|greater|more) than \d+ dim|\bmask shape"),
        ("memory-format", r"contiguous_format|memory.?format|channels.?last"),
        ("dtype", rf"(implemented|support(ed)?) (for|on|with) ('\w+'|.{{0,30}}{_DTYPE})"),
        ("dtype", rf"(unsupported|not support|expected|invalid).{{0,40}}{_DTYPE}"),
        ("dtype", rf"{_DTYPE}.{{0,60}}(not (be )?support|not match|mismatch)"),
        ("dtype", r"torch\.(b?float|u?int|complex)\d+ (!=|is not) |(Double|Float|Half) did not"),
        ("hccl", r"hccl|Dist(Backend|Network|Store)Error|\bEI\d{4}\b"),
        ("missing-op", r"could not run '|not (currently |yet )?(implemented|supported)"),
        ("missing-op", r"NotImplementedError|not in libopapi|_OpNamespace|\bEZ300[23]\b"),
        ("missing-op", r"only support(s|ed)\b|\bonly \S+( or \S+)? is supported"),
        # EZ1009: CANN has no binary for the operator. The others: it refuses these arguments.
        ("missing-op", r"\bEZ100[19]\b|acl not supported|OPS function error|call acl\w+ failed"),
        ("missing-op", r"\bERR0[01]007\b|not supported during .{0,20}captur"),
        ("crash", r"\bE[EZ]9999\b|process exits for this inner error|aicore (exception|timeout)"),
        ("timeout", r"timed out|TimeoutError|TimeoutExpired|^Failed: Timeout"),
        ("crash", r"crashed while running|segmentation fault|\bSIG(SEGV|ABRT|BUS|KILL|FPE|ILL)\b"),
        ("port", r"(?<![a-z])(cuda|cudnn|nccl)"),
        ("value-mismatch", r"^(AssertionError|assert )|GradcheckError|are not (close|equal)"),
    ]
]
_OWN = {
    outcomes.CRASHED: "crash",
    outcomes.POISONED: "crash",
    outcomes.TIMED_OUT: "timeout",
    outcomes.NO_TESTS: "port",
    outcomes.NOW_PASSES: "other",
    outcomes.BLINDED: "port",
    outcomes.DROPPED: "port",
}


# The words of these errors tell what went wrong, wherever it happened.
_SAME_ANYWHERE = ("RuntimeError", "NotImplementedError", "OutOfMemoryError", "")


@dataclass
class FailureGroup:
    category: str
    cause: str
    where: str  # the file and the statement, for errors whose words say too little
    results: list[Result]

    @property
    def name(self) -> str:
        """The same in every run, so that it can be typed after a later one."""
        text = f"{self.category} {self.cause} {self.where}".rstrip().encode(errors="replace")
        return hashlib.sha256(text).hexdigest()[:7]


def group(results: Iterable[Result]) -> list[FailureGroup]:
    """The failures and what the simulator could not run, the largest group first."""
    members = defaultdict(list)
    for result in results:
        if result.outcome in (outcomes.FAILED, outcomes.NOT_SIMULATED):
            category, cause = explain(result)
            members[category, cause, _where(result, cause)].append(result)
    groups = [FailureGroup(*key, found) for key, found in members.items()]
    return sorted(groups, key=lambda g: (-len(g.results), g.category, g.cause, g.where))


def _where(result: Result, cause: str) -> str:
    """It has no line number, so that a group keeps its name when the file changes."""
    error = signatures.error_type(cause)
    if result.outcome != outcomes.FAILED or error in _SAME_ANYWHERE:
        return ""
    file = result.location.rpartition(":")[0]
    if result.raised_in.startswith("torch_npu/"):
        return re.sub(r":\d+", "", result.raised_in)
    return f"{file}: {' '.join(result.statement.split())[: signatures.LONGEST]}" if file else ""


def category_of(error: str) -> str:
    return next((name for name, words in _CATEGORIES if words.search(error)), "other")


def explain(result: Result) -> tuple[str, str]:
    message = result.message.strip()[:5000]
    first_line = message.partition("\n")[0]
    if result.outcome == outcomes.NOT_SIMULATED:
        return "simulator-limit", signatures.steady(first_line)
    if message.startswith(outcomes.POISONED_AFTER):
        # On hardware, any error of a queued operator ends so. That error is the cause.
        message = message.removeprefix(outcomes.POISONED_AFTER)
        category, cause = explain(replace(result, message=message))
        return "crash" if category == "other" else category, cause
    for words, category in _OWN.items():
        if message.startswith(words):
            return category, signatures.steady(first_line.partition(". ")[0])
    headline = signatures.headline(message, result.detail)
    return category_of(headline), signatures.steady(headline) or "no message"
