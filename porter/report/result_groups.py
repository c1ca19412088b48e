"""Groups the results of a run: failures by their cause, and the rest by outcome and reason."""

import hashlib
import shlex
from collections import defaultdict
from collections.abc import Sequence

from porter.quoting import clipped
from porter.report.model import ResultDetail, ResultGroup, ResultRow
from porter.results import causes, signatures
from porter.results.outcomes import FAILED, FALLBACK, LABELS, PASSES, Result


def grouped(results: Sequence[Result]) -> list[ResultGroup]:
    """Failures come first. Within an outcome, the largest group comes first."""
    has_places = len({result.place for result in results}) > 1

    def rows(members: list[Result]) -> list[ResultRow]:
        return [_row(result, _place(result) if has_places else "") for result in members]

    groups = []
    for each in causes.group(result for result in results if result.outcome == FAILED):
        details = list(map(_detail, each.results))
        # These are cut, so that they stay the same in stored signatures and in the group's name.
        file, _, statement = each.where.partition(": ")
        where = f"{file}: {clipped(statement, signatures.LONGEST)}" if statement else file
        about = each.category, clipped(each.cause, signatures.LONGEST), where
        groups.append(ResultGroup(each.name, FAILED, *about, rows(each.results), details))
    others = defaultdict(list)
    for result in results:
        if result.outcome != FAILED:
            others[result.outcome, _reason(result)].append(result)
    for (outcome, reason), members in others.items():
        name = hashlib.sha256(f"{outcome} {reason}".encode(errors="replace")).hexdigest()[:7]
        groups.append(ResultGroup(name, outcome, "", reason, "", rows(members), []))
    order = [FAILED, *reversed(LABELS)]
    return sorted(groups, key=lambda group: (order.index(group.outcome), -len(group.rows)))


def _row(result: Result, place: str) -> ResultRow:
    patches = ", ".join(result.patches)
    return ResultRow(result.file, result.test, result.owner, place, patches, result.place.device)


def _reason(result: Result) -> str:
    """Why a test did not run, or what fell back. Other passes are grouped by file."""
    if result.outcome == FALLBACK and result.fallbacks:
        return f"on the CPU: {', '.join(sorted(result.fallbacks))}"
    return result.file if result.outcome in PASSES else result.message.strip().partition("\n")[0]


def _detail(result: Result) -> ResultDetail:
    return ResultDetail(
        message=result.message.strip(),
        traceback=result.traceback,
        # Another tool's JUnit file names no command.
        command=result.rerun or shlex.join(["porter", "test", result.id]),
        output=result.output,
        location=result.location,
        statement=result.statement,
        raised_in=result.raised_in,
        evidence=result.evidence,
    )


def _place(result: Result) -> str:
    device = {"sim": "simulator", "npu": "hardware"}.get(result.place.device, "")
    return f"{device} {result.place.chip}".strip()
