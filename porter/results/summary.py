"""The closing summary, the same for pytest, `porter test` and `porter triage`."""

from collections import Counter
from collections.abc import Collection, Mapping

from porter.plural import counted
from porter.quoting import clipped
from porter.results.outcomes import LABELS, MISSING_PACKAGES, PASSES, Result

_OPERATORS_SHOWN = 10


def counts(results: Collection[Result]) -> list[str]:
    tally = Counter(result.outcome for result in results)
    patched = Counter(result.outcome for result in results if result.patches)
    lines = []
    for outcome, label in LABELS.items():
        lines.append(f"{tally[outcome]:>7,} {label}")
        if patched[outcome] and outcome in PASSES:
            lines[-1] += f", {patched[outcome]:,} of them through a patch to torch_npu"
    return lines


def stand_ins(results: Collection[Result]) -> list[str]:
    """What ran in the place of torch_npu's own code, and in how many tests."""
    operators = Counter(name for result in results for name in result.fallbacks)
    patches = Counter(name for result in results for name in result.patches)
    lines = [f"fell back to the CPU: {_ranked(operators, _OPERATORS_SHOWN)}"] if operators else []
    if patches:
        lines.append(f"ran through a patch to torch_npu: {_ranked(patches, len(patches))}")
    reasons = Counter(result.other_compiler for result in results if result.other_compiler)
    for why, count in reasons.items():
        lines.append(f"compiled without torch_npu's backend: {counted(count, 'test')}. {why}")
    return lines


def _ranked(tally: Counter[str], most: int) -> str:
    parts = [f"{name} ({counted(count, 'test')})" for name, count in tally.most_common(most)]
    return ", ".join(parts + ([f"and {len(tally) - most} more"] if len(tally) > most else []))


def facts(values: Mapping[str, str], *, verbose: bool = False) -> list[str]:
    """One line for each fact. Without `verbose`, the runtime patches in force are only counted."""
    shown = dict(values)
    if not verbose and (names := shown.get("patches-in-force", "none")) != "none":
        shown["patches-in-force"] = f"{len(names.split(', '))} (-v lists them)"
    if packages := shown.get(MISSING_PACKAGES):
        shown[MISSING_PACKAGES] = f"run `pip install {packages.replace(',', '')}`"
    return [f"{name.replace('-', ' ')}: {value}" for name, value in shown.items()]


def merge_facts(into: dict[str, str], new: Mapping[str, str]) -> None:
    """Add what another process found. A patch or a package is listed if any of them listed it."""
    for name, value in new.items():
        if name.startswith("patches") or name == MISSING_PACKAGES:
            names = {*into.get(name, "none").split(", "), *value.split(", ")} - {"none"}
            into[name] = ", ".join(sorted(names)) or "none"
        elif name == "device":
            # A worker whose file never imports torch knows less of the same device.
            names = {*into.get(name, value).split("; "), *value.split("; ")}
            kinds = {"simulated" in words: words for words in sorted(sorted(names), key=len)}
            into[name] = "; ".join(kinds.values())
        elif name == "shard-plan" and into.setdefault(name, value) != value:
            into["unfinished"] = "the shards were split from different files or times"
        else:
            into[name] = value


def line(result: Result) -> str:
    return f"{result.outcome.upper()} {result.id}{reason(result)}"


def headline(result: Result) -> str:
    return clipped(result.message.strip().partition("\n")[0], 200)


def reason(result: Result) -> str:
    """What follows a test's id on one line, if anything does."""
    patched = [f"through the patch {name}" for name in result.patches]
    text = headline(result) or ", ".join([*result.fallbacks, *patched])
    return f" - {text}" if text else ""
