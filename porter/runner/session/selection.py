"""Narrows a pytest session to the tests that are ported and wanted, and takes PRIVATEUSE1 ids."""

import pytest

from porter.errors import PorterError
from porter.runner.session import hardware_classes
from porter.runner.session.run_context import RunContext, narrowing_options
from porter.runner.suite import is_worker, path_in
from porter.syntax.outline import outline
from porter.syntax.running_names import RunningNames
from porter.syntax.test_ids import SEPARATOR, first_part, npu_spelling, split_first
from porter.workspace.layout import Workspace
from porter.workspace.selection import selected_tests


class PortedTestsOnly:
    def __init__(self, config: pytest.Config, context: RunContext) -> None:
        self.context = context
        self.reasons = narrowing_options(config.option)  # why some tests of a file are left out
        self._named = {path_in(argument) for argument in config.args if SEPARATOR in argument}
        if self._named:
            self.reasons.append("single tests were named")
        self._workspace = None
        if context.suite.kind == "ported":
            config.args = list(map(_with_npu_class, config.args))
            config.option.deselect = list(map(_with_npu_class, config.option.deselect or ()))
            if not is_worker():  # the pool applies `only` itself
                self._workspace = Workspace(context.suite.root)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if (owner := item.getparent(pytest.Class)) and owner.name.endswith("NPU"):
            item.extra_keyword_matches.add(owner.name.removesuffix("NPU") + "PRIVATEUSE1")  # for -k

    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> None:
        try:
            left_out = hardware_classes.left_out(config, items)
        except PorterError as error:
            self.context.stop_run(error)
        if dropped := {*left_out, *self._not_ported(items)}:
            config.hook.pytest_deselected(items=[item for item in items if item in dropped])
            items[:] = [item for item in items if item not in dropped]

    def _not_ported(self, items: list[pytest.Item]) -> list[pytest.Item]:
        if self._workspace is None or not self._workspace.settings.only:
            return []
        left_out: list[pytest.Item] = []
        for file in {item.path for item in items} - self._named:
            is_ported = file.is_relative_to(self.context.tests)
            if is_ported and (only := selected_tests(self._workspace, self.context.path_of(file))):
                tests = {split_first(i.nodeid)[1]: i for i in items if i.path == file}
                source = RunningNames(outline(file.read_bytes()))
                kept = {test for name in only for test in source.select(name, list(tests))}
                left_out += [item for test, item in tests.items() if test not in kept]
        if left_out:
            self.reasons.append("`only` in porter.toml")
        return left_out


def _with_npu_class(argument: str) -> str:
    owner = SEPARATOR + first_part(split_first(argument)[1])
    return argument.replace(owner, npu_spelling(owner), 1)
