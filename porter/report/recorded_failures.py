"""Finds the failures of a run that were recorded as known failures after it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from porter.errors import PorterError
from porter.results import outcomes
from porter.results.known_failures import Entry, KnownFailures
from porter.results.outcomes import Result

# No `xfail` entry expects these verdicts of the runner.
_NEVER_EXPECTED = (outcomes.NOW_PASSES, outcomes.BLINDED, outcomes.DROPPED, outcomes.NO_TESTS)


def as_known(results: Sequence[Result], root: Path) -> list[Result]:
    """The results, in which each failure that the next run would excuse is a known failure."""
    if all(result.outcome != outcomes.FAILED for result in results):
        return list(results)
    try:
        known = KnownFailures(root)
    except PorterError:  # a list that cannot be read excuses nothing
        return list(results)
    marked = []
    for result in results:
        if result.outcome == outcomes.FAILED and (entry := _excuse(known, result)):
            message = f"failed in this run, and is now a {entry.explanation}"
            result = replace(result, outcome=outcomes.KNOWN, message=message)
        marked.append(result)
    return marked


def _excuse(known: KnownFailures, failure: Result) -> Entry | None:
    if "--porter-run-known" in failure.rerun:  # the run was asked to show these failures
        return None
    entry = known.find(failure.id, failure.place)
    if entry and entry.action == "skip" and failure.test:
        return entry
    if failure.message.startswith(_NEVER_EXPECTED):
        return None
    entry = known.expecting(failure)
    if entry and failure.message.startswith(outcomes.FATAL):
        return entry if entry.category in ("crash", "timeout") else None
    return entry
