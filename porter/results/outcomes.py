"""What can become of a test."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from porter.cuda_words import CUDA_ONLY_REASON
from porter.syntax.test_ids import join_id

PASSED = "passed"
FALLBACK = "passed-with-cpu-fallback"
OFF_DEVICE = "passed-off-device"
CUDA_GUARD = "skipped-cuda-guard"
MISSING_API = "skipped-missing-api"
KNOWN = "known-failure"
SKIPPED = "skipped"
NOT_SIMULATED = "not-simulated"
FAILED = "failed"

LABELS = {
    PASSED: "passed on the device",
    FALLBACK: "passed with an operator that fell back to the CPU",
    OFF_DEVICE: "passed without touching the device",
    CUDA_GUARD: "skipped by a CUDA guard",
    MISSING_API: "skipped for lack of an API",
    KNOWN: "skipped or failed as a known failure",
    SKIPPED: "skipped or expected to fail by the test itself",
    NOT_SIMULATED: "beyond the simulator",
    FAILED: "failed",
}
PASSES = (PASSED, FALLBACK, OFF_DEVICE)

# How the messages that porter writes itself begin. Triage knows them by these words.
CRASHED = "The process crashed"
TIMED_OUT = "Timed out"
POISONED = "The device was left poisoned"
POISONED_AFTER = f"{POISONED}, after "
FATAL = (CRASHED, TIMED_OUT, POISONED)
NO_TESTS = "The file collects no test"
DROPPED = "A conftest.py or a plugin took this test out of the run"
BLINDED = "A hand edit has made this test blind to wrong values"
NOW_PASSES = "A known failure now passes"
KNOWN_REASON = "known failure"
NOT_SIMULATED_REASON = "not simulated"
MISSING_API_REASON = "torch_npu lacks "

UNFINISHED = "unfinished"  # the fact that says why a run ended early
MISSING_PACKAGES = "missing-packages"  # the fact that holds the arguments for pip
STILL_RUNNING = "still running, or killed"

_OUTPUT = "\n--- output ---\n"
_TEST_NAME = re.compile(r"\btest_[\w.:]+")
_GPU = re.compile(r"\bgpus?\b", re.IGNORECASE)
# "Only runs on ['cuda', 'npu']" is why a CPU variant is skipped.
_ADMITS_NPU = re.compile(r"only runs on .*(npu|privateuse1)", re.IGNORECASE)
_ERROR_LINE = re.compile(
    r"^(?:E +)?([\w.]*(?:Error|Exception|Exit|NotSimulated)\b.*)", re.MULTILINE
)


@dataclass(frozen=True)
class Place:
    """Where a test ran. Both fields are empty for a JUnit file that does not say."""

    device: str = ""  # "npu" or "sim"
    chip: str = ""  # "Ascend910B1"


@dataclass(frozen=True)
class Result:
    file: str  # "test/nn/test_dropout.py"
    test: str  # "TestDropoutNPU::test_empty_npu"; empty for the file as a whole
    outcome: str  # a key of LABELS
    message: str = ""
    detail: str = ""  # the traceback and the output
    seconds: float = 0.0
    place: Place = field(default_factory=Place)
    fallbacks: tuple[str, ...] = ()  # the operators that torch_npu ran on the CPU
    patches: tuple[str, ...] = ()  # the patches to torch_npu's behaviour that it ran through
    other_compiler: str = ""  # why it was compiled without torch_npu's backend, if it was
    before: str = ""  # with `--base` in a checkout: its outcome on the base's code
    # Which of `touched`, `forked`, `computed`, `read` and `compared` in notes.py hold.
    activity: frozenset[str] = field(default=frozenset(), compare=False)  # it is in no file
    # How many simulated devices it asks for, if it had too few.
    devices_wanted: int = field(default=0, compare=False)  # nor is this
    # The rest is about the first failure, and is empty where it is not known.
    location: str = ""  # "test/nn/test_dropout.py:31", the innermost line of the tests' own code
    statement: str = ""  # the code at that line
    raised_in: str = ""  # "torch_npu/npu/streams.py:88 in record", the innermost line of all
    rerun: str = ""  # a shell command that runs the test again
    signatures: tuple[str, ...] = ()  # of all its failures: see signatures.py
    # Whose fault the failure is, and how that is known. Empty until `triage --diagnose` has run.
    owner: str = ""
    evidence: str = ""

    @property
    def id(self) -> str:
        return join_id(self.file, self.test)

    @property
    def traceback(self) -> str:
        return f"\n{self.detail}".partition(_OUTPUT)[0][1:]

    @property
    def output(self) -> str:
        return f"\n{self.detail}".partition(_OUTPUT)[2]

    def failed(self, message: str, traceback: str = "", output: str = "") -> "Result":
        detail = _shorten(traceback, 1_000_000)
        if output.strip():
            detail = (detail + _OUTPUT + _shorten(output, 20_000)).removeprefix("\n")
        return replace(self, outcome=FAILED, message=_shorten(message, 4_000), detail=detail)


@dataclass
class Run:
    """Results, and what is true of them all: the device in words, the patches, the shard."""

    results: list[Result] = field(default_factory=list)
    facts: dict[str, str] = field(default_factory=dict)

    @property
    def is_whole(self) -> bool:
        """Whether every test of its files has a result."""
        return self.facts.keys().isdisjoint(("partial", UNFINISHED, "missing-shards"))


def distinct(results: Iterable[Result]) -> list[Result]:
    """One result for each test and place. A failure is never hidden by a second result."""
    kept: dict[tuple[str, Place], Result] = {}
    for result in results:
        earlier = kept.get((result.id, result.place))
        if earlier is None or earlier.outcome != FAILED:
            kept[result.id, result.place] = result
    return list(kept.values())


def of_skip(reason: str) -> str:
    """The kind of a skip that a test asked for, told by its reason.

    No reason can make a skip a known failure or not simulated: only the runner decides those.
    """
    if reason.startswith(MISSING_API_REASON):
        return MISSING_API
    reason = _TEST_NAME.sub("", reason)
    about_cuda = CUDA_ONLY_REASON.search(reason) or _GPU.search(reason)
    return CUDA_GUARD if about_cuda and not _ADMITS_NPU.search(reason) else SKIPPED


def last_error(traceback: str) -> str:
    """The line of a traceback that names the error."""
    lines = _ERROR_LINE.findall(traceback) or traceback.strip().splitlines()[:1]
    return lines[-1] if lines else ""


def _shorten(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text.rstrip()
    half = limit // 2
    return f"{text[:half]}\n[{len(text) - limit:,} characters left out]\n{text[-half:].rstrip()}"
