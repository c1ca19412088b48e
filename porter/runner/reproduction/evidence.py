"""Decides what the runs of a failure's drafts show about torch_npu.

A draft that fails as the test did, on torch_npu as it is, clears porter's layer. It is evidence if
the same script passes on the CPU. Where the CPU cannot run it, as with streams, it is evidence only
if it is all of upstream's own test up to the failure: that passes on CUDA.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from porter.cuda_words import FAMILY
from porter.results import known_differences, notes, owners, signatures
from porter.results.outcomes import PASSES, Result
from porter.runner.reproduction.drafts import Draft
from porter.runner.reproduction.trials import Trials, fails_like, in_float32, is_assertion
from porter.simulator import build, wrong_values
from porter.syntax.test_ids import cpu_variant

_NATIVE_STACK = {"TORCH_SHOW_CPP_STACKTRACES": "1", "TORCH_DISABLE_ADDR2LINE": "1"}
# The frames and libraries of a stand-in, and torch_npu's codes for an error of CANN's.
_FROM_STAND_IN = re.compile(
    rf"{build.KERNEL}|{build.OPERATORS}|porter(/|'s )simulator|\bERR\d\d[12]00\b"
)
_FROM_TORCH_NPU = re.compile(r"\bERR0\d{4}\b|Could not run .* from the '\w*(npu|PrivateUse1)' back")
_QUOTED = re.compile(r"""(["']).*?\1""")


class Suspect(NamedTuple):
    """A failure that no other owner explains."""

    failure: Result
    drafts: list[Draft]
    passes_on_cpu: bool  # the test does, unported
    doubt: str  # why it may not pass on CUDA as it is, if there is a reason


class Verdict(NamedTuple):
    owner: str
    evidence: str
    script: str | None = None


class _Trial(NamedTuple):
    """A draft that fails as the test did."""

    draft: Draft
    on_npu: Result
    on_cpu: Result
    needs_float64: bool


def judge(
    suspects: Mapping[str, Suspect], trials: Trials, *, simulated: bool
) -> dict[str, Verdict]:
    scripts = [draft.script for suspect in suspects.values() for draft in suspect.drafts]
    watch = {wrong_values.VARIABLE: wrong_values.WATCHED} if simulated else {}
    on_npu = trials.on_npu([*scripts, *map(in_float32, scripts)], **watch)
    failing = {
        test: [each for each in drafts if fails_like(failure, each, on_npu[each.script])]
        for test, (failure, drafts, *_) in suspects.items()
    }
    scripts = [draft.script for drafts in failing.values() for draft in drafts]
    on_cpu = trials.on_cpu([*scripts, *map(in_float32, scripts)])

    def trial(failure: Result, draft: Draft) -> _Trial:
        script, narrow = draft.script, in_float32(draft.script)
        # Either it passes in float32, or float32 is enough to make it fail on the CPU too.
        needs_float64 = on_npu[narrow].outcome in PASSES or (
            on_cpu[script].outcome in PASSES and fails_like(failure, draft, on_cpu[narrow])
        )
        return _Trial(draft, on_npu[script], on_cpu[script], needs_float64)

    verdicts = {}
    for test, suspect in suspects.items():
        shortest_first = sorted(failing[test], key=lambda draft: len(draft.script))
        if found := [trial(suspect.failure, draft) for draft in shortest_first]:
            verdicts[test] = _with_script(suspect, found, simulated)
        else:
            verdicts[test] = _without_script(suspect, on_npu, simulated)
    if simulated:
        verdicts |= _raised_by_stand_ins(suspects, verdicts, trials)
    return verdicts


def _with_script(suspect: Suspect, found: list[_Trial], simulated: bool) -> Verdict:
    failure = suspect.failure
    if any(trial.needs_float64 for trial in found):
        why = f"In float32, the NPU and the CPU agree. {known_differences.FLOAT64}"
        return Verdict(owners.KNOWN_DIFFERENCE, why)
    from_start = [trial for trial in found if trial.draft.from_start]
    # With the tensors of the failed run, a script cannot show who put them on different devices.
    usable = from_start if owners.mixes_devices(failure) else found
    if proofs := [trial for trial in usable if trial.on_cpu.outcome in PASSES]:
        why = "The script passes on the CPU."
    elif doubt := _doubt_without_cpu(suspect, found):
        return Verdict(
            owners.UNKNOWN, f"Its statements fail without the runtime layer too. {doubt}"
        )
    else:
        proofs = [trial for trial in found if trial.draft.is_whole]
        why = "The script is upstream's test up to the failure. The CPU cannot run it."
    script = proofs[0].draft.script
    if is_assertion(failure):
        if simulated and all(_uses_values(trial.on_npu) for trial in proofs + from_start):
            return _of_stand_in("The assertion depends on what the simulator's CPU kernels do.")
        if difference := known_differences.touched_by(script):
            return Verdict(owners.UNKNOWN, f"A known difference may explain it. {difference}")
    why = f"A script with only torch and torch_npu fails in the same way. {why}"
    return Verdict(owners.TORCH_NPU, why, script)


def _doubt_without_cpu(suspect: Suspect, found: list[_Trial]) -> str:
    failure = suspect.failure
    if any(t.draft.from_start and fails_like(failure, t.draft, t.on_cpu) for t in found):
        return "They fail in the same way on the CPU, so the test may hold only for CUDA."
    if not any(trial.draft.is_whole for trial in found):
        return "But no script both fails on the NPU and passes on the CPU."
    texts = [text[0] for text in _QUOTED.finditer(failure.statement)]
    if FAMILY.search(" ".join([signatures.headline(failure.message, failure.detail), *texts])):
        return "The CPU cannot run them, and the test still speaks of CUDA."
    return suspect.doubt and f"The CPU cannot run them, and {suspect.doubt}."


def _without_script(suspect: Suspect, on_npu: Mapping[str, Result], simulated: bool) -> Verdict:
    failure = suspect.failure
    if any(each.is_whole and on_npu[each.script].outcome in PASSES for each in suspect.drafts):
        return Verdict(owners.UNKNOWN, "Its statements pass without the harness and the layer.")
    tried = "No script could be made from it."
    if suspect.drafts:
        tried = "No script that was made from it fails in the same way."
    is_generic = cpu_variant(failure.id) != failure.id  # so the CPU ran the same statements
    says_so = not is_assertion(failure) and _FROM_TORCH_NPU.search(failure.message)
    if not (suspect.passes_on_cpu and is_generic and says_so and not suspect.doubt):
        return Verdict(owners.UNKNOWN, tried)
    if simulated and _FROM_STAND_IN.search(failure.traceback):
        return _of_stand_in("The error came through the simulator's own code.")
    return Verdict(owners.TORCH_NPU, f"The error is torch_npu's own. {tried}")


def _uses_values(trial: Result) -> bool:
    return notes.TOUCHED in trial.activity and bool(trial.activity & {notes.COMPUTED, notes.READ})


def _raised_by_stand_ins(
    suspects: Mapping[str, Suspect], verdicts: Mapping[str, Verdict], trials: Trials
) -> dict[str, Verdict]:
    """This needs a run of its own, because torch warns while it reads the native stack."""
    scripts = {
        test: verdict.script
        for test, verdict in verdicts.items()
        if verdict.script and not is_assertion(suspects[test].failure)
    }
    results = trials.on_npu(scripts.values(), **_NATIVE_STACK)
    return {
        test: _of_stand_in("The error came through the simulator's own code.")
        for test, script in scripts.items()
        if _FROM_STAND_IN.search(results[script].traceback)
    }


def _of_stand_in(why: str) -> Verdict:
    return Verdict(owners.UNKNOWN, f"{why} Only hardware can show whether torch_npu is at fault.")
