"""What is known about the test that is running, and the result that follows from it."""

import time
from dataclasses import dataclass, field, replace

from porter.results import notes, outcomes
from porter.results.known_failures import Entry
from porter.results.notes import Note
from porter.results.outcomes import Result


@dataclass
class RunningTest:
    initial_result: Result
    entry: Entry | None  # the known failure that names it
    counters_before: dict[int | str, int]
    started: float = field(default_factory=time.monotonic)
    in_body: bool = False  # a report that is made now is a subtest's
    subtest_skips: list[str] = field(default_factory=list)  # each one's reason, or "" if it ran
    failures: list[Result] = field(default_factory=list)
    expected_failures: list[Result] = field(default_factory=list)  # as `entry` says
    skip: tuple[str, str] | None = None  # outcome and reason
    limits_met: list[Note] = field(default_factory=list)
    limit: str | None = None  # the one that makes the test not simulated
    fallbacks: set[str] = field(default_factory=set)
    patches: set[str] = field(default_factory=set)
    other_compiler: str = ""
    skip_of_rank: str = ""  # the harness passes on only that a rank skipped, and not why
    devices_wanted: int = 0
    activity: set[str] = field(default_factory=set)  # kinds of note
    poisoned: bool = False
    output: str = ""
    result: Result | None = None  # set when it has ended

    def result_so_far(self) -> Result:
        return replace(
            self._outcome(),
            seconds=time.monotonic() - self.started,
            fallbacks=tuple(sorted(self.fallbacks)),
            patches=tuple(sorted(self.patches)),
            other_compiler=self.other_compiler,
            activity=frozenset(self.activity),
            devices_wanted=self.devices_wanted,
        )

    def _outcome(self) -> Result:
        blank = self.initial_result
        if self.failures:
            return self._failed(self.failures, self._remarks())
        if self.limit:
            reason = f"{outcomes.NOT_SIMULATED_REASON}: {self.limit}"
            return replace(blank, outcome=outcomes.NOT_SIMULATED, message=reason)
        if self.entry and self.expected_failures:
            failed = self._failed(self.expected_failures, [])
            return replace(failed, outcome=outcomes.KNOWN, message=self.entry.explanation)
        if self.skip:
            return replace(blank, outcome=self.skip[0], message=self.skip[1])
        if self.fallbacks:
            return replace(blank, outcome=outcomes.FALLBACK)
        touched = notes.TOUCHED in self.activity
        return replace(blank, outcome=outcomes.PASSED if touched else outcomes.OFF_DEVICE)

    def _failed(self, failures: list[Result], remarks: list[str]) -> Result:
        first = failures[0]
        message = first.message
        if self.poisoned and not message.startswith(outcomes.POISONED):
            message = outcomes.POISONED_AFTER + message
        texts = [each.detail or each.message for each in failures]
        found = [s for each in self.failures + self.expected_failures for s in each.signatures]
        failed = first.failed(message, "\n".join(texts + remarks), self.output)
        return replace(failed, signatures=tuple(dict.fromkeys(found)))

    def _remarks(self) -> list[str]:
        kinds = (notes.REFUSED, notes.INEXACT)
        limits = dict.fromkeys(note.what for note in self.limits_met if note.kind in kinds)
        return [
            f"porter: the test met a limit of the simulator that does not explain this: {limit}"
            for limit in limits
        ]
