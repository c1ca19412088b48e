"""What `porter test` shows while it runs and at its end, and the results that it keeps."""

import shlex
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tqdm import tqdm

from porter.results import junit, outcomes, summary
from porter.results.outcomes import Result, Run
from porter.runner.pool import time_left
from porter.runner.pool.jobs import Job
from porter.runner.suite import Suite
from porter.syntax.test_ids import join_id
from porter.workspace.files import read, write_atomic

SHOWN_IN_FULL = 20
SAVE_SECONDS = 60
INTERRUPTED = "it was interrupted"
SILENT = -99  # a verbosity


class Progress:
    def __init__(
        self,
        kept: Path | None,
        junit: Path | None,
        verbosity: int,
        max_failures: int,
        part_of: "Progress | None" = None,
    ) -> None:
        self.run = Run()
        self.jobs: list[Job] = []
        self.tested_code: dict[str, str] = {}  # facts that no worker has to find out
        self._stopped, self._part_of = "", part_of
        self.complaints: list[str] = []
        self.failures: list[Result] = []
        self.remarks: list[str] = []  # the last lines of the summary
        self.listed = 0
        self._kept = kept
        self._junit = junit
        self._verbosity = verbosity
        self._max_failures = max_failures
        self._tallies: dict[str, Counter[str]] = defaultdict(Counter)
        self._started = self._saved = time.monotonic()
        self._bar = tqdm(
            total=1.0,
            bar_format="{percentage:3.0f}%|{bar:20}| {desc}",
            disable=True if verbosity == SILENT else None,
            leave=False,
        )
        self._shown = 0.0

    @property
    def stopped(self) -> str:
        """Why the run is to end early."""
        return self._part_of.stopped if self._part_of else self._stopped

    def stop(self, why: str) -> None:
        self._stopped = why

    @contextmanager
    def running(self) -> Iterator[None]:
        """From here on, the results on disk are this run's, unless it ends with none at all."""
        assert self._kept
        earlier = read(self._kept)
        write_atomic(self._kept, junit.to_xml(self._so_far(outcomes.STILL_RUNNING)))
        try:
            yield
        finally:
            # A mistyped name must not cost the last run's results.
            if not self.run.results and earlier is not None:
                write_atomic(self._kept, earlier)

    def say(self, text: str, level: int = 0) -> None:
        if self._verbosity >= level:
            with self._bar.external_write_mode():
                print(text.encode(errors="backslashreplace").decode(), flush=True)

    def learn(self, facts: dict[str, str]) -> None:
        if "device" not in self.run.facts:
            facts = facts | self.tested_code
            # A first file that never imports torch does not know the patches. The summary will.
            known = {name: value for name, value in facts.items() if value != "none"}
            self.say("\n".join(summary.facts(known, verbose=self._verbosity > 0)))
        summary.merge_facts(self.run.facts, facts)

    def show_time_left(self) -> None:
        if not self._bar.disable and time.monotonic() - self._shown > 0.5:
            self._shown = time.monotonic()
            self._bar.n = self._fraction_done()
            self._bar.set_description_str(f"{len(self.run.results):,} tests, {self._position()}")

    def _fraction_done(self) -> float:
        """Of the time if the history tells it, and else of the files."""
        is_timed = all(job.is_timed for job in self.jobs)
        weights = {job: job.expected_seconds if is_timed else 1.0 for job in self.jobs}
        done = sum(weight * job.fraction_done for job, weight in weights.items())
        return done / (sum(weights.values()) or 1)

    def _position(self) -> str:
        files = f"{sum(job.done for job in self.jobs)}/{len(self.jobs)} files"
        left = time_left.in_words(self.jobs, time.monotonic() - self._started)
        return f"{files}, {left}" if left else files

    def list_tests(self, path: str, tests: list[str]) -> None:
        self.listed += len(tests)
        for test in tests:
            self.say(join_id(path, test), -9)

    def record(self, result: Result) -> None:
        self.run.results.append(result)
        self._tallies[result.file][result.outcome] += 1
        failed = result.outcome == outcomes.FAILED
        self.say(summary.line(result), -1 if failed else 1)
        if failed:
            self.say(f"    {result.rerun}", -1)
            self.failures.append(result)
            if len(self.failures) == self._max_failures:
                self.stop(f"stopped after {self._max_failures} failed")
        if time.monotonic() - self._saved > SAVE_SECONDS:
            self.save(outcomes.STILL_RUNNING)

    def replace(self, old: Result, new: Result) -> None:
        self.run.results.remove(old)
        self.record(new)

    def file_done(self, path: str) -> None:
        if tally := self._tallies[path]:
            parts = [f"{tally[name]:,} {name}" for name in outcomes.LABELS if tally[name]]
            self.say(f"{path}: {', '.join(parts)}  [{self._position()}]")

    def save(self, unfinished: str) -> None:
        if self._kept is None:
            return
        run = self._so_far(unfinished)
        write_atomic(self._kept, junit.to_xml(run))
        if self._junit:
            junit.write(self._junit, run)
        self._saved = time.monotonic()

    def _so_far(self, unfinished: str) -> Run:
        ordered = sorted(self.run.results, key=lambda result: result.id)
        facts = {**self.run.facts, **({outcomes.UNFINISHED: unfinished} if unfinished else {})}
        return Run(ordered, facts)

    def close(self, *, tracebacks: bool, suite: Suite) -> None:
        self._bar.close()
        self.save(self.stopped)
        for result in self.failures[: SHOWN_IN_FULL if tracebacks else 0]:
            first_line = result.message.partition("\n")[0]
            self.say(f"\n==== {result.id}\n{first_line}\n{result.detail}", -1)
            self.say(f"To run it again: {result.rerun}", -1)
        seconds = time.monotonic() - self._started
        lines = ["", *summary.facts(self.run.facts)]
        lines += summary.counts(self.run.results)
        lines.append(f"{len(self.run.results):>7,} in all, in {seconds:.0f} s: {self._kept}")
        lines += summary.stand_ins(self.run.results)
        lines += self.remarks
        if self.stopped:
            lines.append(f"The run is unfinished: {self.stopped}.")
        if self.failures:
            file = "" if suite.kind == "ported" else f" {shlex.quote(str(self._kept))}"
            lines.append(f"Run `porter triage{file}` to group the failures by cause.")
        self.say("\n".join(lines), -9)
