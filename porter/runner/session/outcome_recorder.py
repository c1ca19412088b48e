"""Decides the outcome of each test, from pytest's reports and from what the device did."""

import os
import threading
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import replace

import pytest

from porter.errors import PorterError
from porter.results import junit, notes, outcomes, signatures
from porter.results.outcomes import Result
from porter.runner.session import device_health, failures, simulator_limits, too_few_devices
from porter.runner.session.run_context import RunContext
from porter.runner.session.running_test import RunningTest
from porter.runtime import activity, cpu_fallback
from porter.simulator import machine, wrong_values

RUNNING_TEST = pytest.StashKey[RunningTest]()
SLOW_PROBE_SECONDS = 30


class OutcomeRecorder:
    def __init__(self, context: RunContext) -> None:
        self.context = context
        wrong_values.pause()  # for imports, and for the check of the device

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> None:
        if not item.path.is_relative_to(self.context.tests):
            return
        blank = self.context.blank_result(item)
        try:
            entry = self.context.known_failure(blank.id)
        except PorterError as error:
            self.context.stop_run(error)
        item.user_properties += junit.properties(blank)
        self.context.new_notes()  # whatever happened before is not this test's
        item.stash[RUNNING_TEST] = RunningTest(blank, entry, activity.reading())
        if entry and entry.action == "skip":
            item.add_marker(pytest.mark.skip(reason=entry.explanation), append=False)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self) -> Generator[None, None, None]:
        with wrong_values.resumed():
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        if (test := item.stash.get(RUNNING_TEST, None)) is None:
            return (yield)
        test.in_body = True
        try:
            with wrong_values.resumed():
                return (yield)
        finally:
            test.in_body = False

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if (test := item.stash.get(RUNNING_TEST, None)) is None:
            return report
        test.output = "".join(text for _, text in report.sections)
        test.initial_result = replace(test.initial_result, place=self.context.place)
        self._read_notes(test)
        self._judge(test, report, call.excinfo.value if call.excinfo else None)
        if report.when == "teardown":
            self._close(item, test, report)
        if report.failed or report.when == "teardown":
            _attach(report, test.result or test.result_so_far())
        if report.failed and not test.in_body:
            report.sections.append(("Run it again", test.initial_result.rerun))
        if (report.failed or test.expected_failures) and not (test.in_body or test.result):
            item.ihook.pytest_porter_progress(result=test.result_so_far(), probing=False)
        return report

    def _read_notes(self, test: RunningTest) -> None:
        for note in self.context.new_notes():
            if note.kind == notes.TOUCHED:
                test.activity.update([note.kind] if note.pid != os.getpid() else [])
            elif note.kind in (notes.FORKED, notes.COMPUTED, notes.READ):
                test.activity.add(note.kind)
            elif note.kind == notes.RANK_SKIPPED:
                test.skip_of_rank = test.skip_of_rank or note.what
            elif note.kind == notes.FALLBACK:
                test.fallbacks.add(note.what)
            elif note.kind == notes.PATCH:
                test.patches.add(note.what)
            elif note.kind == notes.OTHER_COMPILER:
                test.other_compiler = note.what
            elif note.kind in simulator_limits.KINDS:
                test.limits_met.append(note)

    def _judge(
        self, test: RunningTest, report: pytest.TestReport, error: BaseException | None
    ) -> None:
        if report.failed:
            self._judge_failure(test, report, error)
        elif report.when == "setup" and report.passed:
            # A fixture that went on after a refusal serves other tests too.
            test.limits_met = [note for note in test.limits_met if note.kind != notes.REFUSED]
        elif not test.in_body and (report.skipped or report.when == "call"):
            self._judge_end_of_body(test, report)
        if test.in_body:
            test.subtest_skips.append(skip_reason(report) if report.skipped else "")

    def _judge_failure(
        self, test: RunningTest, report: pytest.TestReport, error: BaseException | None
    ) -> None:
        """Excuse the failure if a limit of the simulator or a known failure explains it."""
        failure = failures.describe(
            test.initial_result,
            failures.message_of(report),
            error,
            self.context.tests,
            in_teardown=report.when == "teardown",
        )
        if error and failures.compares_tensors(error):
            test.activity.add(notes.COMPARED)
        if given := self.context.simulated_devices:
            test.devices_wanted = test.devices_wanted or too_few_devices.by_failure(failure, given)
        met = test.limits_met
        if error and (
            limit := simulator_limits.explaining(met, error, failure.statement, test.output)
        ):
            test.limit = test.limit or limit
            _mark_not_simulated(report, limit)
        elif entry := self.context.expecting(failure):
            test.entry = entry
            test.expected_failures.append(failure)
            report.outcome, report.wasxfail = "skipped", entry.explanation
        else:
            if test.entry:
                remark = f"porter: its known failure is another one: {test.entry}"
                failure = replace(failure, detail=f"{failure.detail}\n{remark}")
                report.sections.append(("Known failure", remark))
            self.context.look_for_missing_packages(failure)
            test.failures.append(failure)

    def _judge_end_of_body(self, test: RunningTest, report: pytest.TestReport) -> None:
        """pytest passes a unittest case whatever its subtests did, so they are counted here."""
        test.limit = test.limit or simulator_limits.refused(test.limits_met)
        entry, reason = test.entry, _reason_if_skipped(test, report)
        if self.context.device == "sim" and not entry:
            test.limit = test.limit or simulator_limits.behind_skip(reason)
        if test.failures:
            if report.when == "call":
                _mark_failed(report, f"{len(test.failures)} of its subtests failed")
        elif test.limit:
            _mark_not_simulated(report, test.limit)
        elif entry and entry.action == "skip":
            test.skip = outcomes.KNOWN, entry.explanation
        elif report.skipped and hasattr(report, "wasxfail"):
            test.skip = outcomes.SKIPPED, skip_reason(report)
        elif report.skipped:
            self._judge_skip(test, report, reason)
        elif entry and test.expected_failures:
            report.outcome, report.wasxfail = "skipped", entry.explanation
        elif reason:
            self._judge_skip(test, report, reason)
        elif entry and not any(s.startswith(signatures.TEARDOWN) for s in entry.fails_with):
            _fail_as_now_passing(test, report)

    def _judge_skip(self, test: RunningTest, report: pytest.TestReport, reason: str) -> None:
        given = self.context.simulated_devices
        if given and (wanted := too_few_devices.by_skip(reason, given)):
            test.devices_wanted = wanted
            test.limit = f"more than {given} devices ({machine.DEVICES}): {reason}"
            _mark_not_simulated(report, test.limit)
            return
        if reason != skip_reason(report):
            _mark_skipped(report, reason)
        test.skip = outcomes.of_skip(reason), reason

    def _close(self, item: pytest.Item, test: RunningTest, report: pytest.TestReport) -> None:
        before, after = test.counters_before, activity.reading()
        if after != before:
            test.activity.add(notes.TOUCHED)
        test.fallbacks.update(cpu_fallback.named_in_warnings(test.output))
        if test.entry and test.result_so_far().outcome in outcomes.PASSES:
            _fail_as_now_passing(test, report)
        fault = None
        if activity.initialised_npu():
            item.ihook.pytest_porter_progress(result=test.result_so_far(), probing=True)
            with _showing_failure_if_slow(item, test):
                device_health.end_captures()
                fault = device_health.probe()
        errors = [each.message for each in test.failures + test.expected_failures]
        fatal = errors and device_health.is_fatal("\n".join([*errors, test.output]))
        test.poisoned = bool(fault or fatal)
        if fault:
            _fail(test, report, f"{outcomes.POISONED}: {fault}")
            item.session.shouldfail = (
                f"{item.nodeid} poisoned the device, so later results would mean nothing. "
                "Run `porter test`, which goes on in a new process."
            )
        test.result = test.result_so_far()


@contextmanager
def _showing_failure_if_slow(item: pytest.Item, test: RunningTest) -> Iterator[None]:
    """pytest shows failures at the end of the run, which never comes if the device hangs."""
    if not test.failures:
        yield
        return
    text = (
        f"\nporter: the device does not answer after {item.nodeid}, which failed:\n"
        f"{test.result_so_far().traceback}\n"
    )
    timer = threading.Timer(SLOW_PROBE_SECONDS, os.write, [2, text.encode(errors="replace")])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()  # the next test may count threads, or fork


def _attach(report: pytest.TestReport, result: Result) -> None:
    others = [pair for pair in report.user_properties if not pair[0].startswith(junit.PREFIX)]
    report.user_properties = [*others, *junit.properties(result)]


def skip_reason(report: pytest.TestReport | pytest.CollectReport) -> str:
    if not isinstance(report.longrepr, tuple):
        return ": ".join(filter(None, ["expected to fail", getattr(report, "wasxfail", "")]))
    reason = report.longrepr[2].removeprefix("Skipped: ").removeprefix("unittest.case.SkipTest: ")
    return reason or "no reason was given"


def _reason_if_skipped(test: RunningTest, report: pytest.TestReport) -> str:
    if report.skipped:
        return test.skip_of_rank or skip_reason(report)
    return test.subtest_skips[0] if test.subtest_skips and all(test.subtest_skips) else ""


def _fail_as_now_passing(test: RunningTest, report: pytest.TestReport) -> None:
    _fail(test, report, f"{outcomes.NOW_PASSES}. Remove this from the known failures: {test.entry}")


def _fail(test: RunningTest, report: pytest.TestReport, message: str) -> None:
    _mark_failed(report, message)
    test.failures.append(test.initial_result.failed(message))


def _mark_skipped(report: pytest.TestReport, reason: str) -> None:
    file, line, _ = report.location
    report.outcome, report.longrepr = "skipped", (file, (line or 0) + 1, reason)
    vars(report).pop("wasxfail", None)


def _mark_not_simulated(report: pytest.TestReport, limit: str) -> None:
    _mark_skipped(report, f"{outcomes.NOT_SIMULATED_REASON}: {limit}")
    vars(report)["not_simulated"] = True


def _mark_failed(report: pytest.TestReport, message: str) -> None:
    earlier = f"\n{report.longreprtext}" if report.failed else ""
    report.outcome, report.longrepr = "failed", message + earlier
    vars(report).pop("wasxfail", None)
