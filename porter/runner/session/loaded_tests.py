"""Collects the tests that a file adds through unittest's `load_tests`, which pytest ignores."""

import unittest
from collections import Counter
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import pytest


def collect(parent: pytest.Module, module: ModuleType) -> Iterator["LoadedTest"]:
    load_tests = getattr(module, "load_tests", None)
    # The harness's own function only checks where each test is defined.
    if not callable(load_tests) or getattr(load_tests, "__module__", "").startswith("torch."):
        return
    loader = unittest.TestLoader()
    classes = [each for each in vars(module).values() if _is_test_class(each)]
    standard = unittest.TestSuite(map(loader.loadTestsFromTestCase, classes))
    plain = {(type(case), case.id()): _state(case) for case in _cases(standard)}
    seen: Counter[str] = Counter()
    for case in _cases(load_tests(loader, standard, None) or ()):
        if plain.get((type(case), case.id())) == _state(case):
            continue  # pytest has collected this one
        name = case.id().removeprefix(f"{module.__name__}.")
        seen[name] += 1
        suffix = f"-{seen[name]}" if seen[name] > 1 else ""
        test = LoadedTest.from_parent(parent, name=f"load_tests[{name}{suffix}]")
        test.case = case
        yield test


def _is_test_class(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, unittest.TestCase)


def _state(case: unittest.TestCase) -> dict[str, str]:
    """The arguments and attributes that set an instance apart from the default one."""
    return {name: repr(value) for name, value in vars(case).items() if not callable(value)}


def _cases(suite: Any) -> Iterator[unittest.TestCase]:
    for each in suite:
        yield from [each] if isinstance(each, unittest.TestCase) else _cases(each)


class LoadedTest(pytest.Item):
    case: unittest.TestCase

    def runtest(self) -> None:
        result = _ErrorKeeper()
        unittest.TestSuite([self.case]).run(result)  # a suite also runs the class's fixtures
        if result.raised:
            raise result.raised[0]
        if result.unexpectedSuccesses:
            pytest.fail("Unexpected success", pytrace=False)
        if result.skipped:
            pytest.skip(result.skipped[0][1])
        if result.expectedFailures:
            pytest.xfail()

    def reportinfo(self) -> tuple[Any, int, str]:
        return self.path, 0, self.name


class _ErrorKeeper(unittest.TestResult):
    def __init__(self) -> None:
        super().__init__()
        self.raised: list[BaseException] = []

    def addError(self, test: unittest.TestCase, err: Any) -> None:
        self.raised.append(err[1])

    addFailure = addError

    def addSubTest(self, test: unittest.TestCase, subtest: unittest.TestCase, err: Any) -> None:
        if err is not None:
            self.addError(test, err)
