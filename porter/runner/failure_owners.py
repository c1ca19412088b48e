"""Finds out whose fault each failure is, by running it again under other conditions."""

import re
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from porter import releases
from porter.plural import counted
from porter.results import causes, known_differences, outcomes, owners, summary
from porter.results.bug_reports import Reproduction
from porter.results.outcomes import FAILED, PASSES, Result, Run
from porter.runner import tested_code
from porter.runner.branch_changes import current_file
from porter.runner.pool.experiments import run_tests
from porter.runner.reproduction import evidence, plugin
from porter.runner.reproduction.trials import Trials
from porter.runtime import device, patches, torch_npu_code
from porter.runtime.bare_script import without_paths
from porter.workspace.layout import Workspace

_PATCH_FRAME = re.compile(r"(?:runtime/patches|runtime_patches)/([a-z]\w*)\.py")

# The harness ignores these on an NPU.
_GUARD_FOR_CUDA = re.compile(r"^\s*@\S*(skip|expectedFailure)CUDA", re.MULTILINE)


def add_owners(
    workspace: Workspace, run: Run, failures: list[Result], *, only_order: bool = False
) -> list[Reproduction]:
    """Put the owner and the evidence on these results of the run.

    It returns what there is to report about each group of failures that are torch_npu's.
    """
    found, searches = {}, {}
    for place in dict.fromkeys(failure.place for failure in failures):
        here = [failure for failure in failures if failure.place == place]
        search = searches[place] = _OwnerSearch(workspace, run, here)
        found[place] = search.find_order() if only_order else search.find_all()
    for index, result in enumerate(run.results):
        if verdict := found.get(result.place, {}).get(result.id):
            run.results[index] = replace(result, owner=verdict[0], evidence=verdict[1])
    groups = causes.group(
        result
        for result in run.results
        if result.owner == owners.TORCH_NPU and result.id in found.get(result.place, {})
    )
    return [searches[group.results[0].place].reproduce(group) for group in groups]


class _OwnerSearch:
    """Each experiment runs all failures that have no owner yet, each in a process of its own."""

    def __init__(self, workspace: Workspace, run: Run, failures: list[Result]) -> None:
        self._workspace = workspace
        self._already_off = run.facts.get("patches-off", "").replace(",", " ").split()
        self._open = {failure.id: failure for failure in failures}
        self._failures = self._open.copy()  # each as it fails alone
        self._evidence: dict[str, list[str]] = {test: [] for test in self._open}
        self._verdicts: dict[str, tuple[str, str]] = {}
        self._pass_on_cpu: set[str] = set()
        self._scripts: dict[str, str] = {}
        place = failures[0].place
        self._simulated = (place.device or device.choose()) == "sim"
        chip = place.chip if self._simulated else ""
        self._on_device = _without_empty({"PORTER_DEVICE": place.device, "PORTER_SIM_CHIP": chip})
        if run.facts.get(tested_code.CODE) == tested_code.INSTALLED_WHEEL:
            self._on_device[torch_npu_code.VARIABLE] = torch_npu_code.WHEEL
        # A script cannot find the workspace's own patches, and needs no list of them.
        env = {**self._on_device, "PORTER_PATCHES_OFF": ""}
        self._trials = Trials(workspace.root, env, _timeout(failures))

    def find_order(self) -> dict[str, tuple[str, str]]:
        self._run_alone({})
        return {test: found for test, found in self._verdicts.items() if found[0] == owners.ORDER}

    def find_all(self) -> dict[str, tuple[str, str]]:
        self._read_errors(owners.HARDWARE_LIMIT, owners.prediction)
        with tempfile.TemporaryDirectory(prefix="porter-drafts-") as folder:
            self._run_alone({plugin.FOLDER: folder})
            records = {test: plugin.read(folder, test) for test in self._open}
        self._run_without_limits()
        self._run_unported()
        self._read_errors(owners.PORT, owners.fault_of_the_port)
        self._read_errors(owners.KNOWN_DIFFERENCE, known_differences.shown_by)
        self._run_without_the_move(records)
        verdicts = self._run_scripts(records)
        self._run_without_patches()
        for test in list(self._open):
            self._decide(test, verdicts[test].owner, verdicts[test].evidence)
        return self._verdicts

    def reproduce(self, group: causes.FailureGroup) -> Reproduction:
        """The group's shortest script, if it also fails with nothing of the runner around it."""
        result = group.results[0]
        if tests := [each for each in group.results if each.id in self._scripts]:
            result = min(tests, key=lambda each: len(self._scripts[each.id]))
            script = self._scripts[result.id]
            if output := self._trials.by_itself(script, self._failures[result.id]):
                return Reproduction(group, result, script, output, self._simulated)
            why = f"{result.evidence} But the script did not fail again in a second run."
            result = replace(result, evidence=why)
        output = without_paths(result.traceback or result.message)
        return Reproduction(group, result, None, output, self._simulated)

    def _decide(self, test: str, owner: str, evidence: str) -> None:
        del self._open[test]
        self._verdicts[test] = owner, " ".join([*self._evidence[test], evidence])

    def _run(
        self,
        how: str,
        tests: Iterable[str],
        settings: Mapping[str, str] | None = None,
        *,
        unported: bool = False,
    ) -> dict[str, Result]:
        """Run them as they ran before, except for the environment variables in `settings`."""
        failures = [self._open[test] for test in tests]
        if not failures:
            return {}
        print(f"Running {counted(len(failures), 'failed test')} {how}.", file=sys.stderr)
        as_before = {**self._on_device, "PORTER_PATCHES_OFF": ",".join(self._already_off)}
        return run_tests(
            self._workspace,
            [failure.id for failure in failures],
            env=_without_empty({**as_before, **(settings or {})}),
            alone=not unported,  # there, only the same failure counts
            unported=unported,
            plugin="" if unported else plugin.__name__,
            timeout=_timeout(failures),
        )

    def _run_alone(self, settings: Mapping[str, str]) -> None:
        for test, failure in list(self._open.items()):
            if failure.message.startswith(outcomes.NOW_PASSES):
                self._decide(test, owners.UNKNOWN, "The test passes. Its known failure is stale.")
            elif failure.message.startswith(outcomes.BLINDED):
                self._decide(test, owners.PORT, "It passes with kernels that give wrong values.")
        alone = self._run("alone", self._open, settings)
        for test, failure in list(self._open.items()):
            again = alone.get(test)
            if again and again.outcome in PASSES:
                why = "It passes alone, so it depends on the tests before it, or on chance."
                self._decide(test, owners.ORDER, why)
            elif not again or again.outcome != FAILED:
                self._decide(test, owners.UNKNOWN, "It does not run alone, so nothing is known.")
            elif owners.same_failure(failure, again):
                self._evidence[test].append("It fails alone too.")
            else:
                self._evidence[test].append(f"Alone, it fails otherwise: {_error(again)}")
                self._open[test] = self._failures[test] = again

    def _run_without_limits(self) -> None:
        # The test may have caught the refusal, and failed later.
        tests = self._open if self._simulated else ()
        results = self._run("without predicted limits", tests, {"PORTER_SIM_LIMITS": "off"})
        for test in _passing(results):
            self._decide(test, owners.HARDWARE_LIMIT, "It passes with PORTER_SIM_LIMITS=off.")

    def _run_unported(self) -> None:
        unported = self._run("unported, on the CPU", self._open, unported=True)
        sources = cache(_torch_sources)
        for test, failure in list(self._open.items()):
            on_cpu = unported.get(test)
            if on_cpu and owners.same_failure(failure, on_cpu):
                why = "It fails in the same way unported, on the CPU and without torch_npu."
                self._decide(test, owners.UPSTREAM, f"{why} {self._versions()}".strip())
            elif on_cpu and on_cpu.outcome in PASSES:
                self._pass_on_cpu.add(test)
                self._evidence[test].append("It passes unported on the CPU.")
            elif self._versions() and (why := owners.sign_of_another_version(failure, sources)):
                self._decide(test, owners.UPSTREAM, f"{why} {self._versions()}")
            else:
                self._evidence[test].append("It cannot be compared with the CPU.")

    def _versions(self) -> str:
        wanted = releases.series(self._workspace.settings.torch_npu)
        installed = releases.series(device.installed_version("torch") or "")
        if wanted == installed:
            return ""
        return f"The tests are for torch {wanted}, and torch {installed} is installed."

    def _read_errors(self, owner: str, evidence_in: Callable[[Result], str]) -> None:
        for test, failure in list(self._open.items()):
            if why := evidence_in(failure):
                self._decide(test, owner, why)

    def _run_without_patches(self) -> None:
        names = [name for name in patches.names() if name not in self._already_off]
        # A test may need some patches and be harmed by another, so try the likely ones singly.
        for name in names:
            in_traceback = [
                test
                for test, failure in self._open.items()
                if name.replace("-", "_") in _PATCH_FRAME.findall(failure.traceback)
            ]
            self._passing_without([name], in_traceback)
        optional = [name for name in names if not patches.needed_to_import(name)]
        passing = self._passing_without(optional, list(self._open)) if optional else []
        for test in self._open.keys() & passing:
            why = "It passes with the runtime patches off, but with no single one off."
            self._decide(test, f"{owners.RUNTIME_PATCH} (several)", why)
        for test in self._open:
            self._evidence[test].append("It does not pass with the runtime patches off.")

    def _passing_without(self, names: list[str], tests: list[str]) -> list[str]:
        """Where a single one of these patches makes a test fail, it becomes the owner."""
        what = f"the patch {names[0]}" if len(names) == 1 else f"{len(names)} runtime patches"
        off = ",".join([*self._already_off, *names])
        passing = _passing(self._run(f"without {what}", tests, {"PORTER_PATCHES_OFF": off}))
        if len(names) == 1:
            for test in passing:
                why = f"It passes with `--porter-patches-off {names[0]}`."
                self._decide(test, f"{owners.RUNTIME_PATCH} {names[0]}", why)
            return passing
        unexplained = passing
        while names and unexplained:
            half = len(names) // 2 or 1
            found = self._passing_without(names[:half], unexplained)
            names, unexplained = names[half:], [test for test in unexplained if test not in found]
        return passing

    def _run_scripts(self, records: Mapping[str, plugin.Record]) -> dict[str, evidence.Verdict]:
        """Only a script clears the layer, so a verdict without one waits for the other owners."""
        suspects = {
            test: evidence.Suspect(
                failure,
                records[test].found.drafts,
                test in self._pass_on_cpu,
                self._doubt(records[test]),
            )
            for test, failure in self._open.items()
        }
        verdicts = evidence.judge(suspects, self._trials, simulated=self._simulated)
        for test, verdict in verdicts.items():
            if verdict.script:
                self._scripts[test] = verdict.script
            if verdict.script or verdict.owner == owners.KNOWN_DIFFERENCE:
                self._decide(test, verdict.owner, verdict.evidence)
        return verdicts

    def _run_without_the_move(self, records: Mapping[str, plugin.Record]) -> None:
        """`move_to_npu` sets a default device, which does not reach all code."""
        moved = [test for test in self._open if records[test].was_moved]
        for test in moved:
            self._evidence[test].append("`move_to_npu` has moved it.")
        for test in self._pass_on_cpu.intersection(moved):
            if records[test].ran_torchscript:
                self._decide(test, owners.PORT, "It runs TorchScript, which the move cannot reach.")
            elif owners.mixes_devices(self._open[test]):
                self._decide(test, owners.PORT, "Only some of its tensors were moved.")
        tests = [test for test in moved if test in self._open and test in self._pass_on_cpu]
        results = self._run("with the CPU as the default device", tests, {plugin.MOVE_TO: "cpu"})
        for test, result in results.items():
            if owners.same_failure(self._open[test], result):
                self._decide(
                    test, owners.PORT, "It fails in the same way if it is moved to the CPU."
                )

    def _doubt(self, record: plugin.Record) -> str:
        """Why the test, as it ran here, may not be one that passes on CUDA."""
        if record.was_moved:
            return "the test was written for the CPU"
        if self._versions():
            return "the test is for another release of torch"
        if _GUARD_FOR_CUDA.search(record.found.source):
            return "upstream may not run the test on CUDA"
        path = record.found.file
        stored = current_file(self._workspace, path) if path else None
        ruled = stored.ruled.decode(errors="replace") if stored and stored.ruled else ""
        is_edited = record.found.source not in ruled.replace("\r\n", "\n")
        return "the test has a hand edit" if is_edited else ""


def _timeout(failures: list[Result]) -> float:
    slowest = max(failure.seconds for failure in failures)
    return min(5 * slowest, slowest + 300) + 120


def _without_empty(settings: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in settings.items() if value}


def _torch_sources() -> list[str]:
    spec = find_spec("torch")
    files = Path(spec.origin).parent.rglob("*.py") if spec and spec.origin else ()
    return [file.read_text(encoding="utf-8", errors="replace") for file in files]


def _passing(results: dict[str, Result]) -> list[str]:
    return [test for test, result in results.items() if result.outcome in PASSES]


def _error(result: Result) -> str:
    return summary.headline(result).rstrip(".") + "."
