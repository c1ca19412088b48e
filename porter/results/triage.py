"""Merged shards, changes between runs, and known failures to add or drop."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

from porter.errors import PorterError
from porter.results import junit, outcomes, signatures, summary
from porter.results.causes import Group
from porter.results.id_index import ASCEND_FORM, ascend_classes
from porter.results.known_failures import Entry, KnownFailures, Where, short_chip
from porter.results.outcomes import FAILED, PASSES, Place, Result, Run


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
    before, after = (
        {each.id: each for each in outcomes.distinct(replace(r, place=Place()) for r in run)}
        for run in (old, new)
    )

    def moved(into: Collection[str], out_of: Collection[str]) -> list[Result]:
        was = {test: result.outcome for test, result in before.items()}
        return [r for r in after.values() if r.outcome in into and was.get(r.id, "") in out_of]

    every = set(outcomes.LABELS)
    return {
        "newly failing": moved([FAILED], every - {FAILED} | {""}),
        "newly passing": moved(PASSES, every - set(PASSES)),
        "no longer run": moved(every - {FAILED, *PASSES}, [FAILED, *PASSES]),
        "no longer touching the device": moved([outcomes.OFF_DEVICE], [outcomes.PASSED]),
        "disappeared": [result for result in before.values() if result.id not in after],
    }


def choose(groups: list[Group], names: Iterable[str]) -> list[Group]:
    """By a group's name, by category, or `all`, which means every group that fails a run."""
    groups = [group for group in groups if group.cause != outcomes.NOW_PASSES]
    chosen: dict[str, Group] = {}
    for name in names:
        if name == "all":
            found = [group for group in groups if group.results[0].outcome == FAILED]
        else:
            found = [group for group in groups if name in (group.name, group.category)]
        if not found and name != "all":
            raise PorterError(f"these results have no group {name!r}. Run `porter triage`.")
        chosen.update({group.name: group for group in found})
    return list(chosen.values())


def entries(groups: list[Group], reason: str | None, where: Where | None) -> list[Entry]:
    found = []
    for group in groups:
        for result in group.results:
            # Expecting these to fail would cost a process, or the whole timeout, in every run.
            skip = group.category in ("crash", "timeout", "simulator-limit")
            skip |= result.message.startswith(outcomes.FATAL)
            place = _where(result, where)
            action, expected = ("skip", ()) if skip else ("xfail", signatures.of_result(result))
            said = reason or (group.cause if skip else "")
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
    verdicts: dict[Entry, list[bool]] = {}
    for result in run.results:
        passed = result.outcome in PASSES or result.message.startswith(outcomes.NOW_PASSES)
        for entry in known.matching(result.id):
            heard = verdicts.setdefault(entry, [])
            if not result.place.device or entry.where.holds(result.place):
                heard.append(passed)
    # A file that could not be imported says nothing about the tests in it.
    files = {r.file for r in run.results} - {r.file for r in run.results if not r.test}
    classes = {r.test.partition("::")[0] for r in run.results}
    beginnings = {name[:end] for name in classes for end in range(len(name) + 1)}

    def was_looked_for(entry: Entry) -> bool:
        if found := ASCEND_FORM.fullmatch(entry.test):
            return not beginnings.isdisjoint(ascend_classes(found[2]))
        file = entry.test.partition("::")[0]
        return file in files or file not in existing

    return {
        "now pass": [entry for entry, heard in verdicts.items() if heard and all(heard)],
        "pass in part": [e for e, heard in verdicts.items() if any(heard) and not all(heard)],
        "match nothing in these results": [
            entry for entry in known.entries if entry not in verdicts and was_looked_for(entry)
        ],
    }
