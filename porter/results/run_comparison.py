"""Merges the results of shards, and compares two runs."""

from collections.abc import Collection, Iterable
from pathlib import Path

from porter.results import junit, outcomes, summary
from porter.results.outcomes import FAILED, PASSES, Result, Run
from porter.syntax.test_ids import npu_spelling

AGREED_PASSES = "agreed: passed on both"
NOT_COMPARED = "not compared: skipped, not simulated or absent in one run"


def merge(paths: Iterable[Path]) -> Run:
    merged = Run()
    shards: set[str] = set()
    for path in paths:
        run = junit.read_run(path)
        merged.results += run.results
        shards.update(run.facts.pop("shard", "").split())
        run.facts.pop("missing-shards", None)
        summary.merge_facts(merged.facts, run.facts)
    merged.results = outcomes.distinct(merged.results)
    if shards:
        counts = {shard.partition("/")[2] for shard in shards}
        sizes = [int(count) for count in counts if count.isdecimal() and len(count) < 5]
        missing = [f"{n}/{size}" for size in sizes for n in range(1, size + 1)]
        merged.facts["shard"] = " ".join(sorted(shards))
        if missing := [shard for shard in missing if shard not in shards]:
            merged.facts["missing-shards"] = " ".join(missing)
    return merged


def changes(old: list[Result], new: list[Result]) -> dict[str, list[Result]]:
    """Tests are paired by id alone, so that the simulator can be compared with hardware."""
    before, after = _by_id(old), _by_id(new)
    was = {test: result.outcome for test, result in before.items()}

    def moved(into: Collection[str], out_of: Collection[str]) -> list[Result]:
        return [r for test, r in after.items() if r.outcome in into and was.get(test, "") in out_of]

    on_device = [outcomes.PASSED, outcomes.FALLBACK]
    every = set(outcomes.LABELS)
    return {
        "newly failing": moved([FAILED], every - {FAILED} | {""}),
        "newly passing": moved(PASSES, every - set(PASSES)),
        "no longer run": moved(every - {FAILED, *PASSES}, [FAILED, *PASSES]),
        "no longer touching the device": moved([outcomes.OFF_DEVICE], on_device),
        "newly falling back to the CPU": moved([outcomes.FALLBACK], [outcomes.PASSED]),
        "disappeared": [result for test, result in before.items() if test not in after],
    }


def predictions(one: list[Result], other: list[Result]) -> dict[str, list[Result]] | None:
    """How well a simulator run predicts a hardware run. None unless there is one of each.

    A JUnit file that does not name its device is taken to be from hardware: porter always says
    when it simulates.
    """
    simulated = [{r.place.device == "sim" for r in run} for run in (one, other)]
    if simulated not in ([{True}, {False}], [{False}, {True}]):
        return None
    simulator, hardware = map(_by_id, (one, other) if simulated[0] == {True} else (other, one))
    titles = {
        (True, True): "agreed: failed on both",
        (False, False): AGREED_PASSES,
        (False, True): "missed: failed on hardware, and passed on the simulator",
        (True, False): "false alarms: failed on the simulator, and passed on hardware",
    }
    found: dict[str, list[Result]] = {title: [] for title in [*titles.values(), NOT_COMPARED]}
    for test in dict.fromkeys([*hardware, *simulator]):
        pair = [run[test] for run in (simulator, hardware) if test in run]
        if len(pair) == 2 and all(each.outcome in (FAILED, *PASSES) for each in pair):
            failed = pair[0].outcome == FAILED, pair[1].outcome == FAILED
            found[titles[failed]].append(pair[1] if failed[1] else pair[0])
        else:
            found[NOT_COMPARED].append(pair[0])
    return found


def _by_id(results: list[Result]) -> dict[str, Result]:
    found: dict[str, Result] = {}
    for result in results:
        if npu_spelling(result.id) not in found or result.outcome == FAILED:
            found[npu_spelling(result.id)] = result
    return found
