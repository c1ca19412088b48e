"""What `porter test` shows while it runs and at its end, and the results that it keeps."""

import time
from collections import Counter, defaultdict
from pathlib import Path

from tqdm import tqdm

from porter.results import junit, outcomes, summary
from porter.results.outcomes import Result, Run
from porter.workspace.files import write_atomic

SHOWN_IN_FULL = 20
SAVE_SECONDS = 60
INTERRUPTED = "it was interrupted"
UNFINISHED = "unfinished"


class Progress:
    def __init__(self, kept: Path, junit: Path | None, verbosity: int, max_failures: int) -> None:
        self.run = Run()
        self.stopped = ""  # why the run is to end early
        self.complaints: list[str] = []
        self.failures: list[Result] = []
        self.listed = 0
        self._kept = kept
        self._junit = junit
        self._verbosity = verbosity
        self._max_failures = max_failures
        self._tallies: dict[str, Counter[str]] = defaultdict(Counter)
        self._started = self._saved = time.monotonic()
        self._bar = tqdm(total=0, unit=" tests", disable=None, leave=False)

    def say(self, text: str, level: int = 0) -> None:
        if self._verbosity >= level:
            with self._bar.external_write_mode():
                print(text.encode(errors="backslashreplace").decode(), flush=True)

    def learn(self, facts: dict[str, str]) -> None:
        if "device" not in self.run.facts:
            self.say("\n".join(summary.facts(facts, verbose=self._verbosity > 0)))
        summary.merge_facts(self.run.facts, facts)

    def expect(self, count: int) -> None:
        self._bar.total = (self._bar.total or 0) + count

    def list_tests(self, path: str, tests: list[str]) -> None:
        self.listed += len(tests)
        for test in tests:
            self.say(f"{path}::{test}", -9)

    def record(self, result: Result) -> None:
        self.run.results.append(result)
        self._tallies[result.file][result.outcome] += 1
        self._bar.update()
        failed = result.outcome == outcomes.FAILED
        self.say(summary.line(result), -1 if failed else 1)
        if failed:
            self.say(f"    {result.rerun}", -1)
            self.failures.append(result)
            if len(self.failures) == self._max_failures:
                self.stopped = f"stopped after {self._max_failures} failed"
        if time.monotonic() - self._saved > SAVE_SECONDS:
            self.save("still running, or killed")

    def file_done(self, path: str) -> None:
        if tally := self._tallies[path]:
            parts = [f"{tally[name]:,} {name}" for name in outcomes.LABELS if tally[name]]
            self.say(f"{path}: {', '.join(parts)}")

    def save(self, unfinished: str) -> None:
        ordered = sorted(self.run.results, key=lambda result: result.id)
        facts = {**self.run.facts, **({UNFINISHED: unfinished} if unfinished else {})}
        write_atomic(self._kept, junit.to_xml(Run(ordered, facts)))
        if self._junit:
            junit.write(self._junit, Run(ordered, facts))
        self._saved = time.monotonic()

    def close(self, *, tracebacks: bool) -> None:
        self._bar.close()
        self.save(self.stopped)
        for result in self.failures[: SHOWN_IN_FULL if tracebacks else 0]:
            first_line = result.message.partition("\n")[0]
            self.say(f"\n==== {result.id}\n{first_line}\n{result.detail}", -1)
        seconds = time.monotonic() - self._started
        lines = ["", *summary.facts(self.run.facts)]
        lines += summary.counts(result.outcome for result in self.run.results)
        lines.append(f"{len(self.run.results):>7,} in all, in {seconds:.0f} s: {self._kept}")
        if self.stopped:
            lines.append(f"The run is unfinished: {self.stopped}.")
        if self.failures:
            lines.append("Run `porter triage` to group the failures by cause.")
        self.say("\n".join(lines), -9)
