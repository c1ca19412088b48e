"""Runs every subtest on pytest 8. There, the first skip or failure would end the whole test."""

import unittest
from functools import partial
from typing import Any

import pytest
from _pytest.unittest import TestCaseFunction


class Subtests:
    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> None:
        if isinstance(item, TestCaseFunction):
            # The item is the result object, and unittest runs subtests only if it has these.
            vars(item).update(
                addSubTest=partial(_add_subtest, item),
                addSkip=partial(_add_skip, item),
                failfast=False,
            )


def _add_subtest(item: TestCaseFunction, case: object, subtest: object, error: Any) -> None:
    _report(item, error[1] if error else None)


def _add_skip(item: TestCaseFunction, case: unittest.TestCase, reason: str) -> None:
    if hasattr(case, "test_case") and case is not item.instance:
        _report(item, pytest.skip.Exception(reason, _use_item_location=True))
    else:
        type(item).addSkip(item, case, reason)


def _report(item: TestCaseFunction, error: BaseException | None) -> None:
    call = pytest.CallInfo.from_call(lambda: None, "call")
    if error:
        call.excinfo = pytest.ExceptionInfo.from_exception(_with_traceback(error))
    # pytest would put the test's own error, if it has one by now, in the place of this one.
    own_errors, item._excinfo = item._excinfo, []
    report = item.ihook.pytest_runtest_makereport(item=item, call=call)
    item._excinfo = own_errors or []
    if report.failed:
        item.ihook.pytest_runtest_logreport(report=report)


def _with_traceback(error: BaseException) -> BaseException:
    if error.__traceback__:
        return error
    try:
        raise error
    except BaseException:
        return error
