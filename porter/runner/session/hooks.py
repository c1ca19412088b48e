"""Sets up a pytest session of ported tests, and writes its header, summary and JUnit properties."""

import os
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pytest
from _pytest.junitxml import xml_key

from porter.errors import PorterError
from porter.plural import counted
from porter.results import junit, outcomes, summary
from porter.results.outcomes import Result
from porter.runner.session import collection
from porter.runner.session.dropped_tests import DroppedTests
from porter.runner.session.exit_guard import ExitGuard
from porter.runner.session.outcome_recorder import OutcomeRecorder
from porter.runner.session.private_loggers import PrivateLoggers
from porter.runner.session.run_context import RunContext, await_torch, choose_device
from porter.runner.session.selection import PortedTestsOnly
from porter.runner.session.subtests import Subtests
from porter.runner.stale_files import require_current, warn_of_other_torch
from porter.runner.suite import Suite, is_worker, path_in
from porter.workspace.layout import Workspace

CONTEXT = pytest.StashKey[RunContext]()
COLLECTION = pytest.StashKey[collection.Collection]()


class ProgressHook:
    @pytest.hookspec
    def pytest_porter_progress(self, result: Result, probing: bool) -> None:
        """The result of the running test so far, before a step that may hang or crash."""


@contextmanager
def _as_usage_error() -> Iterator[None]:
    try:
        yield
    except PorterError as error:
        raise pytest.UsageError(f"porter: {error}") from None


def prepare(options: Namespace, suite: Suite) -> None:
    """Do what must be done before any conftest.py can import torch."""
    with _as_usage_error():
        choose_device(suite, options)
    await_torch(suite)


def configure(config: pytest.Config, suite: Suite) -> None:
    if config.option.xmlpath and not (config.option.collectonly or hasattr(config, "workerinput")):
        junit.mark_started(Path(os.path.expandvars(config.option.xmlpath)).expanduser())
    prepare(config.option, suite)
    with _as_usage_error():
        if suite.kind == "ported" and not (is_worker() or hasattr(config, "workerinput")):
            _check_workspace(suite.root, config.args)
        context = config.stash[CONTEXT] = RunContext(suite, config)
        selection = PortedTestsOnly(config, context)
    config.option.continue_on_collection_errors = True
    if config.option.tbstyle == "auto":
        # pytest's own style parses whole source files, and prints tensors from a broken device.
        config.option.tbstyle = "native"
    config.addinivalue_line("markers", "serial: upstream runs this test alone")
    config.pluginmanager.add_hookspecs(ProgressHook)
    config.stash[COLLECTION] = collection.Collection(context)
    dropped = DroppedTests(config, selection)
    reporting = Reporting(config, context, selection, dropped)
    plugins = [config.stash[COLLECTION], selection, dropped, OutcomeRecorder(context), reporting]
    plugins.append(Subtests() if pytest.version_tuple < (9,) else PrivateLoggers())
    if not is_worker():  # the pool sees how a worker ends
        plugins.append(ExitGuard())
    for plugin in plugins:
        config.pluginmanager.register(plugin, f"porter-{type(plugin).__name__.lower()}")


def _check_workspace(root: Path, arguments: list[str]) -> None:
    workspace = Workspace(root)
    named = tuple(f"{path_in(argument)}/" for argument in arguments)
    files = workspace.generated_files
    require_current(
        workspace, [f for f in files if f"{workspace.generated}/{f}/".startswith(named)]
    )
    warn_of_other_torch(workspace)


class Reporting:
    """Works from reports alone, so that it also works in xdist's controller."""

    def __init__(
        self,
        config: pytest.Config,
        context: RunContext,
        selection: PortedTestsOnly,
        dropped: DroppedTests,
    ) -> None:
        self.config = config
        self.selection = selection
        self.dropped = dropped
        self.context = context
        self.results: dict[str, Result] = {}  # without their messages
        self.facts: dict[str, str] = {}

    def pytest_report_header(self) -> list[str]:
        if not self.config.pluginmanager.hasplugin("dsession"):
            return []
        with suppress(PorterError):  # it ends the run when collection starts
            self.context.start()  # xdist's controller imports no test file
        return self._header()

    def pytest_report_collectionfinish(self) -> list[str]:
        """No sooner, because a file may set variables before it imports torch."""
        return self._header() if self.config.option.verbose >= 0 else []

    def _header(self) -> list[str]:
        return [f"porter {line}" for line in self._fact_lines(self.context.facts())]

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        is_subtest = hasattr(report, "context")
        if hasattr(report, "not_simulated") and not is_subtest:
            return "not simulated", "n", "NOT SIMULATED"
        return None

    @pytest.hookimpl(trylast=True)
    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.passed:
            return
        properties = dict(getattr(report, collection.PROPERTIES, ()))
        usual = outcomes.FAILED if report.failed else outcomes.SKIPPED
        self.results[report.nodeid] = junit.from_properties(properties, usual)
        if xml := self.config.stash.get(xml_key, None):
            for name, value in properties.items():
                xml.node_reporter(report).add_property(name, value)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        properties = dict(report.user_properties)
        # Of a test that took an xdist worker down, only a failure with no outcome is heard.
        if junit.PREFIX + "outcome" in properties or report.failed:
            self.results[report.nodeid] = junit.from_properties(properties, outcomes.FAILED)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        output = getattr(node, "workeroutput", {})
        summary.merge_facts(self.facts, output.get("porter", {}))
        if stop := output.get("porter-stop"):
            pytest.exit(f"porter: {stop[0]}", stop[1])

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self.facts = self.facts or self.context.facts()
        # A worker, of xdist or of the pool, runs only the tests that it is given.
        is_part = is_worker() or hasattr(self.config, "workerinput")
        runs_tests = not (is_part or self.config.option.collectonly)
        if runs_tests and (missing := self.dropped.not_run(session)):
            self.facts[outcomes.UNFINISHED] = f"{counted(missing, 'test')} did not run"
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED
        if reasons := self.selection.reasons:
            self.facts["partial"] = ", ".join(reasons)
        getattr(self.config, "workeroutput", {})["porter"] = self.facts
        if xml := self.config.stash.get(xml_key, None):
            for name, value in self.facts.items():
                xml.add_global_property(junit.PREFIX + name, value)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.section("porter")
        results = self.results.values()
        tally = summary.counts(results) + summary.stand_ins(results) if results else []
        for line in self._fact_lines(self.facts) + tally:
            terminalreporter.line(line)

    def _fact_lines(self, facts: dict[str, str]) -> list[str]:
        return summary.facts(facts, verbose=self.config.option.verbose > 0)
