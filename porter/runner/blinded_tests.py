"""Finds the tests that a hand edit has made blind: they now pass whatever the device computes.

Each passing test that the branch edited runs up to three more times: as it was before the edit,
then as it is with wrong kernels, and only if that passes, as it was with wrong kernels.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial

from porter.plural import counted
from porter.results import causes, notes, outcomes
from porter.results.outcomes import FAILED, PASSES, Result
from porter.runner import hand_edit_undo
from porter.runner.branch_changes import OUTSIDE
from porter.runner.changed_tests import ChangedTests
from porter.runner.hand_edit_undo import BranchEdit
from porter.runner.pool.experiments import run_jobs
from porter.runner.pool.jobs import Job
from porter.runner.pool.progress import Progress
from porter.runner.reached_tests import Origins
from porter.runner.suite import Suite
from porter.simulator import wrong_values
from porter.syntax.test_ids import class_and_method, join_id, leaf
from porter.workspace.layout import Workspace
from porter.workspace.settings import BLINDED

# A refusal must not stop the old test before its checks: that is often why it was edited.
_NOTHING_REFUSED = {"PORTER_SIM_LIMITS": "off", "PORTER_SIM_RACES": "off"}
_MOST_NAMED = 3


@dataclass
class _Suspect:
    result: Result
    origin: str
    edits: list[BranchEdit]  # those that it can load
    before: Result | None = None  # with right values; the others are with wrong ones
    now_wrong: Result | None = None
    before_wrong: Result | None = None
    variant_read_values: bool = False  # before the edit, as the one for the CPU may have

    @property
    def own_edits(self) -> list[BranchEdit]:
        return [edit for edit in self.edits if edit.test and edit.test == self.origin]

    @property
    def level(self) -> str:
        """Data stays right if it can, so that work which has moved to the CPU still passes."""
        computes = self.before and notes.COMPUTED in self.before.activity
        return wrong_values.COMPUTED if computes else wrong_values.ALL

    @property
    def could_see_the_device(self) -> bool:
        if self.before is None:
            return False
        used_it_since = self.before.outcome not in PASSES and notes.TOUCHED in self.result.activity
        return notes.TOUCHED in self.before.activity or used_it_since

    def evidence(self) -> str:
        """Why the test counts as one that checked values before, if it does."""
        before, wrong = self.before, self.before_wrong
        if not (before and self.now_wrong and self.now_wrong.outcome in PASSES):
            return ""
        reads_values = notes.READ in self.now_wrong.activity
        if before.outcome in PASSES:
            if wrong and wrong.outcome == FAILED:
                return "Before, it failed with them"
            has_stopped_reading = notes.READ in before.activity and not reads_values
            return "Before, it read values, and now it reads none" if has_stopped_reading else ""
        if notes.COMPARED in before.activity:
            return "Before, it failed in a comparison of tensors"
        if before.outcome == FAILED and notes.READ in before.activity:
            category = causes.explain(before)[0]
            if category == "value-mismatch" or (wrong and wrong.signatures != before.signatures):
                return "Before, it failed on values"
            if category == "message-mismatch":
                return ""
        # It stopped before its checks. A test of errors or shapes still reads no value.
        was_its_fault = self.own_edits or f"in {leaf(self.origin)}\n" in before.traceback
        if was_its_fault and (reads_values or self.variant_read_values):
            return "Before, it did not get as far as its checks"
        return ""


class BlindedTests:
    def __init__(
        self,
        changed: ChangedTests,
        progress: Progress,
        arguments: list[str],
        timeout: float,
        workers: int | None,
    ) -> None:
        self._changed, self._progress = changed, progress
        self._now = changed.changes.new
        self._origins = {job.path: job.origins for job in progress.jobs}
        loaded = {each for path in self._origins for each in changed.changed_for(path)}
        files = {path: hand_edit_undo.edited_file(changed.changes, path) for path in loaded}
        self._edited = {path: file for path, file in files.items() if file}
        self._suspects = list(self._find_suspects())
        slowest = max((each.result.seconds for each in self._suspects), default=0)
        # With wrong values, a loop that waits for a result to converge never ends.
        timeout = min(timeout, 5 * slowest + 60)
        self._run_jobs = partial(
            run_jobs, arguments=arguments, timeout=timeout, workers=workers, part_of=progress
        )

    def _find_suspects(self) -> Iterable[_Suspect]:
        passed = defaultdict(list)
        for result in self._progress.run.results if self._edited else ():
            if result.outcome in PASSES:
                passed[result.file].append(result)
        for path, results in passed.items():
            loaded = sorted(self._changed.loadable(path) & self._edited.keys())
            texts = {each: self._edited[each].before for each in loaded}
            reached = self._changed.reached_by(path, self._origins[path], texts)
            edits = [edit for each in loaded for edit in self._edited[each].edits]
            for result in results:
                if reached is None or result.test in reached:
                    yield _Suspect(result, self._origins[path][result.test], edits)

    def check(self, device: str, rerun_option: str) -> None:
        """Turn the result of each blinded test into a failure."""
        if not self._suspects:
            return
        tests = counted(len(self._suspects), "edited test")
        if device != "sim":
            self._progress.say(f"Only the simulator can check that {tests} still see wrong values.")
            return
        self._progress.say(f"Checking that {tests} can still see wrong values.")
        with hand_edit_undo.copy_of(self._changed.changes) as copy:
            files = self._edited.items()
            unloaded = self._try(copy, {path: f.before for path, f in files}, self._suspects)
            unloaded = self._try(copy, {path: f.with_old_tests for path, f in files}, unloaded)
        for path in sorted({each.result.file for each in unloaded}):
            self._progress.say(f"{path} does not load without its edits, so it was not checked.")
        for suspect in self._suspects:
            if not self._progress.stopped and (evidence := suspect.evidence()):
                self._report(suspect, evidence, rerun_option)

    def _try(
        self, copy: Workspace, texts: Mapping[str, bytes | None], suspects: list[_Suspect]
    ) -> list[_Suspect]:
        """Run the experiments with these old texts. Returns the tests whose file did not load."""
        for path, text in texts.items() if suspects else ():
            hand_edit_undo.put_in(copy, path, text)
        failed_files = self._run_as_before(copy, suspects)
        for level in wrong_values.COMPUTED, wrong_values.ALL:
            group = [each for each in suspects if each.could_see_the_device and each.level == level]
            results = self._run(self._now, [each.result for each in group], level)
            for each in group:
                each.now_wrong = results.get(each.result.id)
            blind = [each for each in group if each.now_wrong and each.now_wrong.outcome in PASSES]
            results = self._run(copy, [each.before for each in blind if each.before], level)
            for each in blind:
                each.before_wrong = each.before and results.get(each.before.id)
        return [each for each in suspects if each.result.file in failed_files]

    def _run_as_before(self, copy: Workspace, suspects: list[_Suspect]) -> set[str]:
        """Returns the files that did not load."""
        by_file = defaultdict(list)
        for each in suspects:
            if (copy.generated / each.result.file).is_file():
                by_file[each.result.file].append(each)
        jobs = {
            path: Job(copy.generated, path, filters=[partial(self._old_tests, path, group)])
            for path, group in by_file.items()
        }
        results = self._run_level(copy, list(jobs.values()), wrong_values.WATCHED)
        for path, group in by_file.items():
            replaced = {
                _family(test, origin): join_id(path, test)
                for test, origin in jobs[path].origins.items()
                if test not in self._origins[path]
            }
            for each in group:
                other = replaced.get(_family(each.result.test, each.origin), "")
                each.before = results.get(each.result.id) or results.get(other)
            readers = {s.origin for s in group if s.before and notes.READ in s.before.activity}
            for each in group:
                each.variant_read_values = each.origin in readers
        return {path for path in jobs if path in results}

    def _old_tests(self, path: str, suspects: list[_Suspect], origins: Origins) -> set[str]:
        """An edit may rename a variant, as from `_float64` to `_float32`. The old one runs then."""
        tests = {each.result.test for each in suspects}
        new = {_family(s.result.test, s.origin) for s in suspects if s.result.test not in origins}
        gone = origins.keys() - self._origins[path].keys()
        return tests | {test for test in gone if _family(test, origins[test]) in new}

    def _run(self, workspace: Workspace, tests: list[Result], level: str) -> dict[str, Result]:
        jobs: dict[str, Job] = {}
        for each in tests:
            jobs.setdefault(each.file, Job(workspace.generated, each.file)).wanted.append(each.test)
        return self._run_level(workspace, list(jobs.values()), level)

    def _run_level(self, workspace: Workspace, jobs: list[Job], level: str) -> dict[str, Result]:
        env = {wrong_values.VARIABLE: level, **({} if workspace is self._now else _NOTHING_REFUSED)}
        results = self._run_jobs(Suite.ported(workspace.root), jobs, env=env)
        return {result.id: result for result in results}

    def _report(self, suspect: _Suspect, evidence: str, rerun_option: str) -> None:
        result = suspect.result
        outside_tests = [edit for edit in suspect.edits if not leaf(edit.test).startswith("test")]
        edits = suspect.own_edits + outside_tests or suspect.edits
        named = "; ".join(edit.description for edit in edits[:_MOST_NAMED])
        named += f"; and {len(edits) - _MOST_NAMED} more" if len(edits) > _MOST_NAMED else ""
        cause = f"{outcomes.BLINDED}: {named}"
        files = {result.file, *(edit.path.removeprefix(OUTSIDE) for edit in edits)}
        for entry in self._now.settings.accept:
            if any(entry.accepts(BLINDED, file, f"{result.id} {cause}") for file in files):
                self._progress.say(f"ACCEPTED {result.id} - {BLINDED}: {entry.reason.strip()}")
                return
        detail = (
            f"The test passes with kernels that give wrong values. {evidence}.\n"
            f"To see it pass: {wrong_values.VARIABLE}={suspect.level} {result.rerun}\n"
            "Make it check the device's result again. Or add this to porter.toml:\n"
            f"[[accept]]\nfile = {json.dumps(result.file.removeprefix('test/'))}\n"
            f'finding = "{BLINDED}"\nmatch = {json.dumps(result.test)}\nreason = "WHY"'
        )
        rerun = f"{result.rerun} {rerun_option}"
        self._progress.replace(result, replace(result.failed(cause, detail), rerun=rerun))


def _family(test: str, origin: str) -> tuple[str, str]:
    """The variants of one function in one class."""
    return class_and_method(test)[0], origin
