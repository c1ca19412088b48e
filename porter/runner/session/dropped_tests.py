"""Gives a result to each collected test that the user did not deselect, whatever a plugin does."""

import sys
from argparse import Namespace
from collections.abc import Generator, Sequence
from types import FrameType

import pytest

from porter.results import outcomes


def _filters(options: Namespace) -> tuple[object, ...]:
    return options.keyword, options.markexpr, len(options.deselect or ())


class DroppedTests:
    """A test that is taken out of the run is put back, and fails."""

    def __init__(self, config: pytest.Config, selection: object) -> None:
        self._config, self._selection = config, selection
        self._collected: dict[str, pytest.Item] = {}
        self._dropped: set[pytest.Item] = set()
        self._deselected: set[str] = set()
        self._finished: set[str] = set()

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._collected[item.nodeid] = item

    def pytest_deselected(self, items: Sequence[pytest.Item]) -> None:
        if self._is_users_choice(sys._getframe(1)):
            self._deselected.update(item.nodeid for item in items)

    def _is_users_choice(self, frame: FrameType) -> bool:
        """pytest, porter and installed plugins act on options. A conftest.py acts on its own."""
        while frame.f_back and frame.f_globals["__name__"].startswith("pluggy"):
            frame = frame.f_back
        package = frame.f_globals["__name__"].partition(".")[0]
        if package == "_pytest":
            return _filters(self._config.option) == _filters(self._config.known_args_namespace)
        installed = self._config.pluginmanager.list_plugin_distinfo()
        return any(getattr(p, "__name__", "").partition(".")[0] == package for p, _ in installed)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        yield
        self._put_back(session, items)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        self._put_back(session, session.items)
        return (yield)

    def _put_back(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        accounted = self._deselected.union(item.nodeid for item in items)
        missing = [item for name, item in self._collected.items() if name not in accounted]
        if not missing:
            return
        # They were gone before the user's options could deselect them.
        manager = self._config.pluginmanager
        selecting = (manager.get_plugin("mark"), manager.get_plugin("main"), self._selection)
        others = [plugin for plugin in manager.get_plugins() if plugin not in selecting]
        select = manager.subset_hook_caller("pytest_collection_modifyitems", others)
        select(session=session, config=self._config, items=list(missing))
        missing = [item for item in missing if item.nodeid not in self._deselected]
        self._dropped.update(missing)
        items += missing

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if item in self._dropped:
            pytest.fail(
                f"{outcomes.DROPPED}. To leave a test out, record it as a known failure, "
                "or use -k or --deselect.",
                pytrace=False,
            )

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self._finished.add(nodeid)

    def not_run(self, session: pytest.Session) -> int:
        return sum(item.nodeid not in self._finished for item in session.items)
