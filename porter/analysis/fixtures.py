"""The functions that unittest, pytest and PyTorch's harness call around each test."""

import ast

from porter.analysis.scopes import called
from porter.syntax.nodes import Function

OF_TEST_CASE = {"setUp", "tearDown", "setUpClass", "tearDownClass", "asyncSetUp", "asyncTearDown"}
OF_CLASS = OF_TEST_CASE | {"setup_method", "teardown_method", "setup_class", "teardown_class"}
OF_MODULE = {"setUpModule", "tearDownModule", "setup_module", "teardown_module"}
OF_MODULE |= {"setup_function", "teardown_function"}
FIXTURES = OF_CLASS | OF_MODULE
# The harness calls these methods too, but a skip does not stop it.
HOOKS = {"__init__", "run", "world_size"}


def is_pytest_fixture(function: Function) -> bool:
    return "fixture" in map(called, function.decorator_list)


def runs_for_each_test(function: Function, *, is_method: bool) -> bool:
    if function.name in (OF_CLASS | HOOKS if is_method else OF_MODULE):
        return True
    options = (k for each in function.decorator_list for k in getattr(each, "keywords", ()))
    return "autouse=True" in (ast.unparse(each) for each in options if each.arg == "autouse")
