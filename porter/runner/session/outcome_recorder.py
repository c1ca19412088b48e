"""Decides what became of each ported test, from pytest's reports and what the device did."""

import time
from collections.abc import Generator
from dataclasses import dataclass, field, replace

import pytest

from porter.errors import PorterError
from porter.results import junit, outcomes
from porter.results.known_failures import Entry
from porter.results.outcomes import Result
from porter.runner.session import child_activity, device_activity
from porter.runner.session.run_context import Setting, refuse
from porter.simulator.limits import EXPLAIN_FAILURES, limits_met, not_simulated


@dataclass
class Trial:
    """What is known so far about the test that is running."""

    blank: Result
    entry: Entry | None
    before: dict[int | str, int]
    started: float = field(default_factory=time.monotonic)
    in_body: bool = False  # a report that is made now is a subtest's
    subtests: list[str] = field(default_factory=list)  # why each was skipped, or ""
    failures: list[pytest.TestReport] = field(default_factory=list)
    excused: str = ""  # the failure that its entry foretold
    skip: tuple[str, str] | None = None  # outcome and reason
    limit: str | None = None
    doubt: str | None = None  # a limit that counts only if the test fails
    touched: bool = False
    result: Result | None = None
    poisoned: bool = False


TRIAL = pytest.StashKey[Trial]()


class Judge:
    def __init__(self, setting: Setting, notes: child_activity.Notes) -> None:
        self.setting = setting
        self.notes = notes

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> None:
        if not item.path.is_relative_to(self.setting.generated):
            return
        test_id = self.setting.id_of(item)
        file, _, test = test_id.partition("::")
        try:
            entry = self.setting.known_failure(test_id)
        except PorterError as error:
            refuse(error)
        blank = Result(file, test, "", place=self.setting.place)
        item.user_properties += junit.properties(blank)
        limits_met()  # whatever was met before is not this test's
        self.notes.drain()
        item.stash[TRIAL] = Trial(blank, entry, device_activity.reading())
        if entry and entry.action == "skip":
            item.add_marker(pytest.mark.skip(reason=entry.explanation), append=False)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        if (trial := item.stash.get(TRIAL, None)) is None:
            return (yield)
        trial.in_body = True
        try:
            return (yield)
        finally:
            trial.in_body = False

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if (trial := item.stash.get(TRIAL, None)) is None:
            return report
        self._excuse(trial, report)
        if trial.in_body:
            trial.subtests.append(_skip_reason(report) if report.skipped else "")
        elif report.when == "call" and not report.failed:
            _account_for_subtests(trial, report)
        if report.failed:
            trial.failures.append(report)
        elif report.skipped and not trial.in_body:
            reason = _skip_reason(report)
            outcome = outcomes.SKIPPED if hasattr(report, "wasxfail") else outcomes.of_skip(reason)
            trial.skip = outcome, reason
        if report.when == "teardown":
            self._close(item, trial, report)
        return report

    def _excuse(self, trial: Trial, report: pytest.TestReport) -> None:
        """Take a report for no result if the simulator's limits, or a known failure, explain it."""
        met = limits_met()
        for note in self.notes.drain():
            if note == child_activity.TOUCHED:
                trial.touched = True
            else:
                met.append(note)
        errors = [limit for limit in met if limit not in EXPLAIN_FAILURES]
        trial.doubt = next((limit for limit in met if limit in EXPLAIN_FAILURES), trial.doubt)
        if report.passed and report.when != "call":
            return
        # A child process tells through its output, or through the error that quotes it.
        text = report.longreprtext + ("" if trial.in_body else output_of(report))
        limit = errors[0] if errors else not_simulated(text)
        if limit := limit or (trial.doubt if report.failed else None):
            trial.limit = trial.limit or limit
            _mark_not_simulated(report, limit)
        elif report.failed and trial.entry:
            trial.excused = trial.excused or message_of(report) + "\n" + output_of(report)
            report.outcome, report.wasxfail = "skipped", trial.entry.explanation

    def _close(self, item: pytest.Item, trial: Trial, report: pytest.TestReport) -> None:
        after = device_activity.reading()
        moved = [
            name for name in {*after, *trial.before} if after.get(name) != trial.before.get(name)
        ]
        trial.touched |= bool(moved)
        errors = "\n".join(message_of(each) + output_of(each) for each in trial.failures)
        device_activity.end_captures()
        fault = device_activity.probe([card for card in moved if isinstance(card, int)])
        trial.poisoned = bool(fault or device_activity.fatal_error(errors + trial.excused))
        if fault:
            limits_met()
            _fail(report, f"{outcomes.POISONED}: {fault}")
            trial.failures.append(report)
            item.session.shouldfail = (
                f"{item.nodeid} poisoned the device, so later results would mean nothing. "
                "Run `porter test`, which goes on in a new process."
            )
        trial.result = replace(
            _result(trial, output_of(report)),
            seconds=time.monotonic() - trial.started,
            place=self.setting.place,
        )
        others = [pair for pair in report.user_properties if not pair[0].startswith(junit.PREFIX)]
        report.user_properties = [*others, *junit.properties(trial.result)]
        trial.failures.clear()


def _account_for_subtests(trial: Trial, report: pytest.TestReport) -> None:
    """pytest passes a unittest case whatever its subtests did."""
    if trial.failures:
        _fail(report, f"{len(trial.failures)} of its subtests failed")
    elif trial.limit:
        _mark_not_simulated(report, trial.limit)
    elif not report.passed:
        return
    elif trial.entry and trial.excused:
        report.outcome, report.wasxfail = "skipped", trial.entry.explanation
    elif trial.subtests and all(trial.subtests):
        _skip(report, trial.subtests[0])
    elif trial.entry:
        _fail(report, f"{outcomes.NOW_PASSES}. Remove this from the known failures: {trial.entry}")


def _result(trial: Trial, output: str) -> Result:
    if trial.failures:
        message = message_of(trial.failures[0])
        if trial.poisoned and not message.startswith(outcomes.POISONED):
            message = outcomes.POISONED_AFTER + message
        texts = [report.longreprtext for report in trial.failures]
        return trial.blank.failed(message, "\n".join(texts), output)
    if trial.limit:
        reason = f"{outcomes.NOT_SIMULATED_REASON}: {trial.limit}"
        return replace(trial.blank, outcome=outcomes.NOT_SIMULATED, message=reason)
    if trial.entry and trial.excused:
        return replace(trial.blank, outcome=outcomes.KNOWN, message=trial.entry.explanation)
    if trial.skip:
        return replace(trial.blank, outcome=trial.skip[0], message=trial.skip[1])
    return replace(trial.blank, outcome=outcomes.PASSED if trial.touched else outcomes.OFF_DEVICE)


def of_collection(report: pytest.CollectReport) -> tuple[str, str]:
    """The outcome and message of a file or class that was not collected."""
    if report.failed:
        return outcomes.FAILED, outcomes.last_error(report.longreprtext)
    reason = _skip_reason(report)
    return outcomes.of_skip(reason), reason


def message_of(report: pytest.TestReport) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    return crash.message if crash else report.longreprtext


def output_of(report: pytest.TestReport) -> str:
    return "".join(text for _, text in report.sections)


def _skip_reason(report: pytest.TestReport | pytest.CollectReport) -> str:
    if not isinstance(report.longrepr, tuple):
        return ": ".join(filter(None, ["expected to fail", getattr(report, "wasxfail", "")]))
    reason = report.longrepr[2].removeprefix("Skipped: ").removeprefix("unittest.case.SkipTest: ")
    return reason or "no reason was given"


def _skip(report: pytest.TestReport, reason: str) -> None:
    file, line, _ = report.location
    report.outcome, report.longrepr = "skipped", (file, (line or 0) + 1, reason)
    vars(report).pop("wasxfail", None)


def _mark_not_simulated(report: pytest.TestReport, limit: str) -> None:
    _skip(report, f"{outcomes.NOT_SIMULATED_REASON}: {limit}")


def _fail(report: pytest.TestReport, message: str) -> None:
    earlier = f"\n{report.longreprtext}" if report.failed else ""
    report.outcome, report.longrepr = "failed", message + earlier
    vars(report).pop("wasxfail", None)
