"""Collects ported files as `python X.py` would load them, and fails those that lose tests."""

import re
import sys
import unittest
from collections.abc import Generator, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from porter.errors import PorterError
from porter.results import junit, notes, outcomes
from porter.results.outcomes import Result
from porter.runner.session import failures, loaded_tests, simulator_limits
from porter.runner.session.outcome_recorder import skip_reason
from porter.runner.session.run_context import RunContext
from porter.runner.session.sibling_imports import SiblingImports

# The attribute of a collection report that holds its result's JUnit properties.
PROPERTIES = "porter_properties"
_SIGN_OF_TESTS = re.compile(rb"def test|Test|run_tests|unittest|pytest|import \*")
_HELPER = "The file is a helper, and defines no test."
_SKIPS_ITSELF = f"{outcomes.NO_TESTS}: it skips itself: "


class PortedModule(pytest.Module):
    collection: "Collection"

    def istestfunction(self, obj: object, name: str) -> bool:
        return super().istestfunction(obj, name) and not _is_helper_of_torch(obj, name)

    def collect(self) -> Iterable[pytest.Item | pytest.Collector]:
        found = [*super().collect(), *loaded_tests.collect(self, self.obj)]
        for node in found:
            if isinstance(node, pytest.Class) and issubclass(node.obj, unittest.TestCase):
                vars(node)["newinstance"] = partial(_instance_for_fixtures, node.obj)
        return [
            _DroppedClass.from_parent(self, name=node.name) if self._is_dropped(node) else node
            for node in found
        ]

    def _is_dropped(self, node: pytest.Item | pytest.Collector) -> bool:
        """Whether pytest would leave this class out with only a warning."""
        if type(node) is not pytest.Class:
            return False
        kind = node.obj
        has_constructor = kind.__init__ is not object.__init__ or kind.__new__ is not object.__new__
        tests = [n for n in dir(kind) if n.startswith("test") and callable(getattr(kind, n, None))]
        is_mixin = bool(kind.__subclasses__())
        return has_constructor and bool(tests) and not is_mixin and getattr(kind, "__test__", True)

    def _getobj(self) -> Any:
        try:
            module = self._import()
        except PorterError as error:
            self.collection.fatal_error = error
            raise
        self.collection.empty_modules[self.path] = self
        return module

    def _import(self) -> Any:
        context = self.collection.context
        entry = context.known_failure(context.path_of(self.path))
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
            raise self.CollectError(f"{_SKIPS_ITSELF}{skip}") from None
        except SystemExit as error:
            message = f"{outcomes.NO_TESTS}: importing it calls sys.exit({error.code!r})"
            raise self.CollectError(message) from None

    def setup(self) -> None:
        self.collection.siblings.enter(self.path.parent)


def _is_helper(source: bytes) -> bool:
    """Some helpers and scripts of upstream have the name of a test file."""
    return (b"def " in source or b"__main__" in source) and not _SIGN_OF_TESTS.search(source)


def _is_helper_of_torch(function: object, name: str) -> bool:
    """Files import these, such as `test_2args_broadcast`, and unittest never runs them."""
    home = str(getattr(function, "__module__", ""))
    is_imported = getattr(sys.modules.get(home), name, None) is function
    return is_imported and home.startswith(("torch.", "torch_npu."))


def _instance_for_fixtures(kind: type[unittest.TestCase]) -> unittest.TestCase:
    """pytest asks for the test `runTest`. unittest never does, so a constructor may refuse it."""
    try:
        return kind("runTest")
    except (AttributeError, ValueError):
        return kind(next(iter(unittest.defaultTestLoader.getTestCaseNames(kind)), "run"))


class _DroppedClass(pytest.Collector):
    def collect(self) -> Iterable[pytest.Item]:
        raise self.CollectError(
            f"The tests of {self.name} cannot run, because it has a constructor and is no "
            "TestCase. Derive it from TestCase, or set `__test__ = False` if it is a helper."
        )


class Collection:
    def __init__(self, context: RunContext) -> None:
        self.context = context
        self.siblings = SiblingImports(context.tests)
        self.empty_modules: dict[Path, PortedModule] = {}  # imported, with no test or error so far
        self.uncollected: list[Result] = []  # files and classes that failed or were skipped
        self.fatal_error: PorterError | None = None

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        return collection_path == self.context.suite.root / "upstream_tests" or None

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makemodule(
        self, module_path: Path, parent: pytest.Collector
    ) -> PortedModule | None:
        if not module_path.is_relative_to(self.context.tests):
            return None
        module = PortedModule.from_parent(parent, path=module_path)
        module.collection = self
        return module

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if self.fatal_error:
            self.context.stop_run(self.fatal_error)
        if not report.passed and collector.getparent(PortedModule):
            self.empty_modules.pop(collector.path, None)
            self._record(collector, report)
        patched = (note.what for note in self.context.new_notes() if note.kind == notes.PATCH)
        self.context.patches_used_on_import.update(patched)
        return report

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self.empty_modules.pop(item.path, None)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, session: pytest.Session) -> None:
        for module in self.empty_modules.values():
            text = f"{outcomes.NO_TESTS}. Run `porter check` to look for a CUDA guard around them."
            report = pytest.CollectReport(module.nodeid, "failed", text, [])
            if _is_helper(module.path.read_bytes()):
                report.outcome, report.longrepr = "skipped", (str(module.path), 1, _HELPER)
            self._record(module, report)
            session.ihook.pytest_collectreport(report=report)

    def _record(self, collector: pytest.Collector, report: pytest.CollectReport) -> None:
        result = self._result(self.context.blank_result(collector), report)
        if result.outcome == outcomes.FAILED:
            self.context.look_for_missing_packages(result)
            report.sections.append(("Run it again", result.rerun))
        elif report.failed:
            report.outcome, report.longrepr = "skipped", (str(collector.path), 1, result.message)
        vars(report)[PROPERTIES] = junit.properties(result)
        self.uncollected.append(result)

    def _result(self, blank: Result, report: pytest.CollectReport) -> Result:
        """A file that does not load has the same excuses as a test."""
        if report.skipped:
            entry, reason = self.context.known_failure(blank.id), skip_reason(report)
            known = entry is not None and entry.action == "skip"
            outcome = outcomes.KNOWN if known else outcomes.of_skip(reason)
            return replace(blank, outcome=outcome, message=reason)
        excinfo = getattr(getattr(report, "call", None), "excinfo", None)
        error = excinfo.value if excinfo else None
        if isinstance(error, pytest.Collector.CollectError):
            error = error.__cause__
        message = outcomes.last_error(report.longreprtext)
        failure = failures.describe(blank, message, error, self.context.tests, in_teardown=False)
        met = self.context.new_notes()
        limit = simulator_limits.explaining(met, error, "", "") if error else None
        if self.context.device == "sim" and message.startswith(_SKIPS_ITSELF):
            limit = simulator_limits.behind_skip(message.removeprefix(_SKIPS_ITSELF))
        if limit:
            reason = f"{outcomes.NOT_SIMULATED_REASON}: {limit}"
            return replace(failure, outcome=outcomes.NOT_SIMULATED, message=reason)
        if entry := self.context.expecting(failure):
            return replace(failure, outcome=outcomes.KNOWN, message=entry.explanation)
        return failure
