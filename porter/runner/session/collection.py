"""Collects ported files as `python X.py` would load them, and fails those that hold no test."""

import sys
import unittest
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from porter.errors import PorterError
from porter.results import outcomes
from porter.runner.session.run_context import Setting, refuse
from porter.runner.session.sibling_imports import Siblings
from porter.simulator.limits import not_simulated


class PortedModule(pytest.Module):
    collection: "Collection"

    def _getobj(self) -> Any:
        try:
            module = self._import()
        except PorterError as error:
            self.collection.refusal = error
            raise
        self.collection.silent[self.path] = self
        return module

    def _import(self) -> Any:
        setting = self.collection.setting
        entry = setting.known_failure(setting.path_of(self.path))
        if entry and entry.action == "skip":
            pytest.skip(entry.explanation, allow_module_level=True)
        self.collection.siblings.enter(self.path.parent)
        # Dynamo and TorchScript must see the asserts that upstream wrote, not pytest's rewrite.
        rewriter: object = self.config.pluginmanager.rewrite_hook
        sys.meta_path[:] = [finder for finder in sys.meta_path if finder is not rewriter]
        try:
            return super()._getobj()  # type: ignore[no-untyped-call]
        except (unittest.SkipTest, pytest.skip.Exception) as skip:
            if str(skip).startswith(outcomes.MISSING_API_REASON):
                raise
            raise self.CollectError(f"{outcomes.NO_TESTS}: it skips itself: {skip}") from None
        except SystemExit as error:
            message = f"{outcomes.NO_TESTS}: importing it calls sys.exit({error.code!r})"
            raise self.CollectError(message) from None

    def setup(self) -> None:
        self.collection.siblings.enter(self.path.parent)


class Collection:
    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        self.siblings = Siblings(setting.generated)
        self.silent: dict[Path, PortedModule] = {}  # imported, and no test or error seen so far
        self.refusal: PorterError | None = None

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        return collection_path == self.setting.root / "upstream_tests" or None

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makemodule(
        self, module_path: Path, parent: pytest.Collector
    ) -> PortedModule | None:
        if not module_path.is_relative_to(self.setting.generated):
            return None
        module = PortedModule.from_parent(parent, path=module_path)
        module.collection = self
        return module

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if self.refusal:
            refuse(self.refusal)
        if not report.passed:
            self.silent.pop(collector.path, None)
            if collector.getparent(PortedModule):
                self._explain(collector, report)
        return report

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self.silent.pop(item.path, None)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, session: pytest.Session) -> None:
        for module in self.silent.values():
            text = f"{outcomes.NO_TESTS}. Run `porter check` to look for a CUDA guard around them."
            report = pytest.CollectReport(module.nodeid, "failed", text, [])
            self._explain(module, report)
            session.ihook.pytest_collectreport(report=report)

    def _explain(self, collector: pytest.Collector, report: pytest.CollectReport) -> None:
        """Give a file that did not load the same excuses that a test may have."""
        if not report.failed:
            return
        reason = None
        if limit := not_simulated(report.longreprtext):
            reason = f"{outcomes.NOT_SIMULATED_REASON}: {limit}"
        elif entry := self.setting.known_failure(self.setting.id_of(collector)):
            reason = entry.explanation
        if reason:
            report.outcome, report.longrepr = "skipped", (str(collector.path), 1, reason)
