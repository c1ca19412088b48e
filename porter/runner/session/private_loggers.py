"""Keeps pytest's log handlers off the loggers that do not propagate, as older releases do.

torch sends records to such loggers that only its own handlers can format, and pytest fails the test
when it cannot. The DEBUG records of `torch.__trace` would also bury the output of a failed test.
"""

import logging
from collections.abc import Generator

import pytest


class PrivateLoggers:
    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        for logger in list(logging.root.manager.loggerDict.values()):
            if isinstance(logger, logging.Logger) and not logger.propagate:
                for handler in list(logger.handlers):
                    if type(handler).__module__ == "_pytest.logging":
                        logger.removeHandler(handler)
        return (yield)

    # pytest adds its handlers anew for each phase, and `setUpClass` may compile too.
    pytest_runtest_setup = pytest_runtest_teardown = pytest_runtest_call
