"""A pytest session of ported tests: its header, closing summary and JUnit properties."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest
from _pytest.junitxml import xml_key

from porter.errors import PorterError
from porter.results import junit, outcomes, summary
from porter.runner.session.child_activity import Notes
from porter.runner.session.collection import Collection
from porter.runner.session.outcome_recorder import Judge, of_collection
from porter.runner.session.run_context import Setting, await_torch, choose_device

SETTING = pytest.StashKey[Setting]()


@contextmanager
def _one_message() -> Iterator[None]:
    try:
        yield
    except PorterError as error:
        raise pytest.UsageError(f"porter: {error}") from None


def prepare(options: Namespace) -> None:
    """What must be done before any conftest.py can import torch."""
    with _one_message():
        choose_device(options)
    await_torch()


def take_charge(config: pytest.Config, root: Path) -> None:
    prepare(config.option)
    with _one_message():
        setting = config.stash[SETTING] = Setting(root, config.option)
    config.option.continue_on_collection_errors = True
    if config.option.tbstyle == "auto":
        # pytest's own style parses whole source files, and prints tensors from a broken device.
        config.option.tbstyle = "native"
    config.addinivalue_line("markers", "serial: upstream runs this test alone")
    notes = Notes()
    config.add_cleanup(notes.close)
    for plugin in (Collection(setting), Judge(setting, notes), Reporting(config, setting)):
        config.pluginmanager.register(plugin, f"porter-{type(plugin).__name__.lower()}")


class Reporting:
    """Works from reports alone, so that it also works in xdist's controller."""

    def __init__(self, config: pytest.Config, setting: Setting) -> None:
        self.config = config
        self.setting = setting
        self.outcomes: dict[str, str] = {}
        self.facts: dict[str, str] = {}

    def pytest_report_header(self) -> list[str]:
        with _one_message():
            self.setting.start()
        return [f"porter {line}" for line in summary.facts(self.setting.facts())]

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else ""
        is_subtest = hasattr(report, "context")
        if reason.startswith(outcomes.NOT_SIMULATED_REASON) and not is_subtest:
            return "not simulated", "n", "NOT SIMULATED"
        return None

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self.outcomes[report.nodeid] = of_collection(report)[0]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if outcome := dict(report.user_properties).get(junit.PREFIX + "outcome"):
            self.outcomes[report.nodeid] = str(outcome)
        elif report.failed:  # all that is heard of a test that took an xdist worker down
            self.outcomes[report.nodeid] = outcomes.FAILED

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        summary.merge_facts(self.facts, getattr(node, "workeroutput", {}).get("porter", {}))

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self.facts = self.facts or self.setting.facts()
        getattr(self.config, "workeroutput", {})["porter"] = self.facts
        if xml := self.config.stash.get(xml_key, None):
            for name, value in self.facts.items():
                xml.add_global_property(junit.PREFIX + name, value)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.section("porter")
        tally = summary.counts(self.outcomes.values()) if self.outcomes else []
        for line in summary.facts(self.facts) + tally:
            terminalreporter.line(line)
