"""Guards that are left asking for CUDA, and that would drop tests on an NPU without a word."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from porter.checks.file_pair import Pair
from porter.checks.findings import GUARD, MISSING_API, Finding
from porter.rewrite.engine import port
from porter.rewrite.model import Reference
from porter.workspace.rule_options import Options


def hiding(references: Iterable[Reference]) -> list[Reference]:
    """The guards that hide tests, and that the rules did not rewrite."""
    return [each for each in references if each.effect == "hides" and each.state == "reported"]


def left_by_rules(pair: Pair, guards: Iterable[Reference]) -> Iterator[Finding]:
    for guard in guards:
        yield _finding(pair.path, replace(guard, line=pair.final_line(guard.line)))


def left_in_edited(pair: Pair, options: Options) -> Iterator[Finding]:
    """Runs the rules on the final file: what they would still do, a hand edit has undone."""
    again = port(pair.final, pair.path, replace(options, move_to_npu=()))
    for each in again.references:
        if each.effect == "hides" and each.state != "kept":
            yield _finding(pair.path, each)
    for skip in again.skips:
        cause = f"torch_npu {options.torch_npu} lacks `{skip.cause}`, which {skip.test} needs"
        mend = "Do without it, or skip the test with `npu_support.skip_npu`."
        yield Finding(pair.path, skip.line, MISSING_API, cause, mend)


def _finding(path: str, guard: Reference) -> Finding:
    what = guard.why if guard.state == "reported" else "asks for CUDA"
    cause = f"`{guard.text}` would silently disable {guard.test or 'tests'} on an NPU ({what})"
    mend = "Make it ask for the NPU, as `npu_support.TEST_NPU` does, or skip with a reason."
    return Finding(path, guard.line, GUARD, cause, mend)
