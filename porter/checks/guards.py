"""CUDA references that are left in a ported file, and keep code from running without a skip."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from porter.checks.findings import GUARD, MISSING_API, Finding
from porter.checks.ported_file import PortedFile
from porter.rewrite.engine import port
from porter.rewrite.model import Reference
from porter.workspace.rule_options import Options

_MOST_LINES = 5


def hiding(references: Iterable[Reference]) -> list[Reference]:
    """The references that decide what runs."""
    return [each for each in references if each.decides]


def left_by_rules(pair: PortedFile, guards: Iterable[Reference]) -> Iterator[Finding]:
    for guard in guards:
        moved = replace(
            guard,
            line=pair.final_line(guard.line),
            decided_at=tuple(map(pair.final_line, guard.decided_at)),
            also_decides=tuple((pair.final_line(n), what) for n, what in guard.also_decides),
        )
        yield from _in_selected_code(pair, moved)


def left_in_edited(pair: PortedFile, options: Options) -> Iterator[Finding]:
    """Runs the rules on the final file: what they would still do, a hand edit has undone."""
    again = port(pair.final, pair.path, replace(options, move_to_npu=()), as_written=True)
    for each in hiding(again.references):
        yield from _in_selected_code(pair, each)
    for skip in again.skips:
        cause = f"torch_npu {options.torch_npu} lacks `{skip.cause}`, which {skip.test} needs"
        fix = "Do without it, or skip the test with `npu_support.skip_npu`."
        yield Finding(pair.path, skip.line, MISSING_API, cause, fix)


def _in_selected_code(pair: PortedFile, guard: Reference) -> Iterator[Finding]:
    """What counts is where a guard decides something, and not where it stands."""
    if code := pair.selected_code:
        places = [*((line, guard.decides) for line in guard.decided_at), *guard.also_decides]
        if not (places := [place for place in places if code.affects(place[0])]):
            return
        first, what = places[0]
        lines = tuple(line for line, each in places if each == what)
        guard = replace(guard, test=code.test_at(first), decides=what, decided_at=lines)
    yield _finding(pair.path, guard)


def _finding(path: str, guard: Reference) -> Finding:
    lines = [str(line) for line in guard.decided_at[:_MOST_LINES] if line != guard.line]
    where = f" in {guard.test}" if guard.test else ""
    if lines:
        where += f" ({'line' if len(lines) == 1 else 'lines'} {', '.join(lines)})"
    cause = (
        f"`{guard.text}` decides {guard.decides}{where}, and no skip shows what an NPU leaves out "
        f"({guard.why})"
    )
    fix = "Make it ask for the NPU, as `npu_support.TEST_NPU` does, or skip with a reason."
    return Finding(path, guard.line, GUARD, cause, fix)
