"""Chooses the known failures that a run adds, and those that it shows to be stale."""

import re
from collections.abc import Collection, Iterable

from porter.errors import PorterError
from porter.results import causes, outcomes, signatures
from porter.results.causes import FailureGroup
from porter.results.id_index import ASCEND_FORM, ascend_classes
from porter.results.known_failures import Entry, KnownFailures, Where, short_chip
from porter.results.outcomes import FAILED, PASSES, Result, Run
from porter.results.owners import ORDER
from porter.syntax.test_ids import first_part, npu_spelling

NOW_PASS = "now pass"
MATCH_NOTHING = "match nothing in these results"


def choose(run: Run, names: Iterable[str]) -> list[FailureGroup]:
    """By a group's name, by category, or `all`, which means every group that fails a run."""
    passing = outcomes.NOW_PASSES, outcomes.BLINDED  # an entry for these would fail the next run
    groups = [group for group in causes.group(run.results) if not group.cause.startswith(passing)]
    chosen: dict[str, FailureGroup] = {}
    for name in names:
        if name == "all":
            found = [group for group in groups if group.results[0].outcome == FAILED]
        else:
            found = [group for group in groups if name in (group.name, group.category)]
        if not found and name != "all":
            raise PorterError(f"these results have no group {name!r}. Run `porter triage`.")
        chosen.update({group.name: group for group in found})
    return list(chosen.values())


def may_depend_on_order(run: Run, names: Iterable[str]) -> list[Result]:
    """The failures that would be recorded as `xfail`, and that have not been run alone."""
    return [
        result
        for group in choose(run, names)
        for result in group.results
        if not result.owner and result.place.device and _expects_failure(group, result)
    ]


def _expects_failure(group: FailureGroup, result: Result) -> bool:
    """Whether to record an `xfail`, and not a `skip`."""
    if result.owner == ORDER:
        return False  # it would fail every run in which the test passes
    # Expecting these to fail would cost a process, or the whole timeout, in every run.
    costly = group.category in ("crash", "timeout", "simulator-limit")
    return not costly and not result.message.startswith(outcomes.FATAL)


def entries(groups: list[FailureGroup], reason: str | None, where: Where | None) -> list[Entry]:
    found = []
    for group in groups:
        for result in group.results:
            skip = not _expects_failure(group, result)
            place = _where(result, where)
            action, expected = ("skip", ()) if skip else ("xfail", signatures.of_result(result))
            said = reason or (group.cause if skip else "")
            if result.owner == ORDER:
                said += " (depends on the tests that run before it)"
            found.append(Entry.exact(result.id, place, action, group.category, said, expected))
    return found


def _where(result: Result, asked: Where | None) -> Where:
    if result.place.device == "sim" or result.outcome == outcomes.NOT_SIMULATED:
        if asked and asked.word != "simulator":
            raise PorterError(
                f"{result.id} ran on the simulator, which says nothing about hardware. "
                "Leave --where out."
            )
        return asked or Where("simulator")
    if asked:
        return asked
    if result.place.device != "npu":
        raise PorterError(
            f"the results do not say where {result.id} ran. "
            "Add `--where hardware` or `--where simulator`."
        )
    chip = short_chip(result.place.chip)
    return Where("hardware", (chip,) if chip.replace("_", "").isalnum() else ())


def stale(known: KnownFailures, run: Run, existing: Collection[str]) -> dict[str, list[Entry]]:
    """Entries that these results disprove. One about a file that did not run is not judged."""
    verdicts = _verdicts(known, run)
    # A file that could not be imported says nothing about the tests in it.
    files = {r.file for r in run.results} - {r.file for r in run.results if not r.test}
    classes = {first_part(r.test) for r in run.results}
    beginnings = {name[:end] for name in classes for end in range(len(name) + 1)}

    def was_looked_for(entry: Entry) -> bool:
        if found := ASCEND_FORM.fullmatch(entry.test):
            return not beginnings.isdisjoint(ascend_classes(found[2]))
        file = first_part(entry.test)
        return file in files or file not in existing

    return {
        NOW_PASS: [entry for entry, heard in verdicts.items() if heard and all(heard)],
        "pass in part": [e for e, heard in verdicts.items() if any(heard) and not all(heard)],
        MATCH_NOTHING: [
            entry for entry in known.in_force if entry not in verdicts and was_looked_for(entry)
        ],
    }


def _verdicts(known: KnownFailures, run: Run) -> dict[Entry, list[bool]]:
    """For each entry that names a result, whether each test passed where the entry holds."""
    verdicts: dict[Entry, list[bool]] = {}
    for result in run.results:
        passed = result.outcome in PASSES or result.message.startswith(outcomes.NOW_PASSES)
        for entry in known.matching(result.id):
            heard = verdicts.setdefault(entry, [])
            if not result.place.device or entry.where.holds(result.place):
                heard.append(passed)
    return verdicts


def removable(found: dict[str, list[Entry]], run: Run, existing: Collection[str]) -> list[Entry]:
    """The stale entries that are certain to be of no use anywhere.

    A pass speaks only for the place where it happened, and a partial run only for the tests in it.
    """
    ran = {npu_spelling(result.id) for result in run.results}
    on_hardware = any(result.place.device == "npu" for result in run.results)

    def names_one_file(entry: Entry) -> bool:
        is_pattern = not entry.literal and re.search(r"[*?]", first_part(entry.test))
        return not is_pattern and not ASCEND_FORM.fullmatch(entry.test)

    passing = [
        entry
        for entry in found[NOW_PASS]
        if (on_hardware or entry.where.word == "simulator")
        and (npu_spelling(entry.test) in ran or (run.is_whole and names_one_file(entry)))
    ]
    unmatched = [
        entry
        for entry in found[MATCH_NOTHING]
        if names_one_file(entry) and (run.is_whole or first_part(entry.test) not in existing)
    ]
    return passing + unmatched
