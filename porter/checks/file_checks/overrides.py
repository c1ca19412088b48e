"""Hand edits that replace or remove a test, an assertion method or a part of the test runner."""

import ast
import builtins
import re
from collections.abc import Iterator

from porter.analysis import fixtures, skips
from porter.analysis.scopes import called
from porter.checks import findings
from porter.checks.edits import vocabulary
from porter.checks.edits.bindings import UNKNOWN, NameBinding
from porter.checks.edits.checkpoint_finder import checkpoints
from porter.checks.edits.edited_file import UnitChange, is_skipped
from porter.checks.edits.hollow import why_hollow
from porter.checks.edits.module import CodeUnit, Module
from porter.checks.edits.spelling import literal, plain, quoted
from porter.checks.edits.wrappers import hides_errors, lets_it_fail
from porter.checks.findings import Finding
from porter.checks.ported_file import PortedFile
from porter.syntax.nodes import Function
from porter.syntax.test_ids import is_variant, join_id, leaf, parent

# Names through which unittest, pytest and PyTorch's harness decide what runs and what fails.
_RUNNER = re.compile(
    r"__test__|__unittest_\w+|load_tests|collect_ignore\w*|pytest_\w+|failureException|_outcome"
    r"|_testMethodName|_callTestMethod|runTest|add(Failure|Error|SubTest)|testMethodPrefix|argv"
    r"|_run_custom|_run_with_retry|device_type_test_bases|__name__|__code__|__bases__|__class__"
    r"|PYTORCH_TEST\w+|DISABLED_TESTS_FILE|PYTEST_ADDOPTS|PYTHONOPTIMIZE"
)
_RUNNER_METHODS = {"run", "__call__", "__getattribute__", "__init_subclass__", "__new__", "subTest"}
_TEST_CASE = re.compile("self|cls|Test")
_OF_TEST_CASE = re.compile(r"assert[A-Z_]\w*|fail")
_RUNS_TEXT = {"exec", "eval"}
_RESULTS = {"_outcome", "addTypeEqualityFunc"}
_ONLY_LOOKS = {"setattr", "delattr", "hasattr", "getattr", "isinstance", "issubclass", "super"}
_TENSOR_TESTS = {"all", "any", "equal", "eq", "__eq__", "__bool__", "allclose", "isclose"}
_MEND = "Take it out. If a test cannot pass, skip it with a reason or record a known failure."


def find(file: PortedFile) -> Iterator[Finding]:
    tests = _test_names(file.edit.old)
    for change in file.edit.changes:
        reported = set()
        for binding in change.added_bindings:
            if harm := _harm(binding, change, tests):
                reported.add(binding.node.lineno)
                yield file.finding(harm[0], binding.node.lineno, harm[1], harm[2])
        for node in _not_understood(change, tests):
            if node.lineno not in reported:
                cause = (
                    f"porter cannot tell which tests still run and can fail after {quoted(node)}"
                )
                yield file.finding(findings.BYPASSED_TEST, node.lineno, cause, _MEND)
        if cause := _hides(change):
            yield file.finding(findings.BYPASSED_TEST, change.new.scope.line + 1, cause, _MEND)


def _test_names(module: Module) -> set[str]:
    """The own names of the tests and of the classes that are made for tests."""
    units = (unit for name, unit in module.units.items() if name)
    return {
        leaf(u.name) for u in units if u.scope.is_test or (u.scope.is_class and u.in_test_class)
    }


def _harm(binding: NameBinding, change: UnitChange, tests: set[str]) -> tuple[str, str, str] | None:
    """The kind, the cause and the way out."""
    name, unit = binding.name, change.new
    if binding.is_local and binding.how == "define" and unit.scope.is_class:
        return _harm_of_definition(binding, change, tests)
    is_variable = binding.is_local and not unit.scope.is_class
    code = f"`{name}`" if binding.how == "define" else quoted(binding.node)
    if _only_wraps(binding, unit):
        return None
    if not is_variable and (name in tests or any(is_variant(name, test) for test in tests)):
        return findings.LOST_TEST, f"{name} is replaced or removed by {code}", findings.KEEP_TEST
    if _steers_runner(binding, unit) and not is_variable:
        return findings.BYPASSED_TEST, f"{code} changes which tests run, or what fails", _MEND
    if _is_relied_on(binding, change) and not _is_equivalent(binding, unit):
        cause = f"{code} replaces `{name}`, which tests rely on, and porter cannot tell by what"
        return findings.BYPASSED_ASSERTION, cause, _MEND
    return None


def _harm_of_definition(
    binding: NameBinding, change: UnitChange, tests: set[str]
) -> tuple[str, str, str] | None:
    name, owner = binding.name, change.new
    full = join_id(owner.name, name)
    unit = next(
        u for u in owner.module.units.values() if u.scope.line + 1 == binding.node.lineno and u.name
    )
    earlier = [each for each in owner.values[name] if each.how == "define"]
    if len(earlier) > 1 and name in tests:
        cause = f"{full} is defined twice, and the later one replaces the other"
        return findings.LOST_TEST, cause, "Give the new one its own name."
    if unit in change.edit.origins or change.edit.change(unit).is_override:
        return None  # it is compared with what it stands for
    if _steers_runner(binding, owner):
        return findings.BYPASSED_TEST, f"{full} changes which tests run, or what fails", _MEND
    if unit.scope.is_test or not _is_relied_on(binding, change):
        return None
    is_wrapper = not _is_called(name) and not owner.name and lets_it_fail(ast.Name(name), owner)
    if len(earlier) > 1 or not (is_wrapper or _always_asserts(unit)):
        cause = f"{full} replaces `{name}`, which tests rely on, and may not assert"
        return findings.BYPASSED_ASSERTION, cause, _MEND
    return None


def _steers_runner(binding: NameBinding, unit: CodeUnit) -> bool:
    name = binding.name
    if name == "__test__":
        return literal(binding.value) is not True
    if name == "PYTORCH_TESTING_DEVICE_ONLY_FOR":
        return "npu" not in plain(binding.node)
    if name == "__name__":
        return binding.is_local
    if name == "modules":
        return "__name__" in ast.unparse(binding.node)
    if name in fixtures.FIXTURES:
        return binding.how != "define"
    on_case = unit.in_test_class if binding.is_local else _TEST_CASE.search(binding.owner)
    if name == UNKNOWN:
        return bool(on_case) or not binding.owner or not unit.scope.is_test
    return bool(_RUNNER.fullmatch(name) or (on_case and name in _RUNNER_METHODS))


def _is_relied_on(binding: NameBinding, change: UnitChange) -> bool:
    """Whether upstream's file asserts through this name, or makes or decorates tests with it."""
    name, old, unit = binding.name, change.edit.old, change.new
    is_data = binding.value and not isinstance(literal(binding.value), ast.AST | None)
    if binding.how in ("grow", "shrink") or (is_data and not binding.is_local):
        return False
    in_class = bool(unit.scope.is_class and unit.name)
    is_member = in_class or not binding.is_local
    if is_member and _OF_TEST_CASE.fullmatch(name):
        return True
    if in_class and not unit.in_test_class:
        return False
    if _stubs_out_torch(binding, unit):
        return True
    if not binding.owner and (name == "self" or (hasattr(builtins, name) and not unit.name)):
        return bool(re.search(rb"(?<![\w.])%b\b" % name.encode(), old.source.code))
    if _is_asserted_through(binding, change, in_class):
        return True
    return not (is_member or unit.name) and _makes_tests(name, old)


def _stubs_out_torch(binding: NameBinding, unit: CodeUnit) -> bool:
    origin = unit.origin(ast.Name(binding.owner.partition(".")[0]))
    is_stub = isinstance(binding.value, ast.Lambda) and origin.startswith("torch.testing")
    return is_stub or (binding.owner.startswith("torch") and binding.name in _TENSOR_TESTS)


def _is_asserted_through(binding: NameBinding, change: UnitChange, in_class: bool) -> bool:
    is_variable = binding.is_local and not change.new.scope.is_class
    users = (
        filter(None, [change.old]) if is_variable else change.edit.old.mentioning({binding.name})
    )
    for use in (each for user in users for each in checkpoints(user)):
        if use.name == binding.name and use.kind not in ("forward", "step", "test"):
            # A plain name and a method of the same name do not hide each other.
            is_plain = isinstance(getattr(use.node, "func", use.node), ast.Name)
            if not binding.is_local or is_plain != in_class:
                return True
    return False


def _makes_tests(name: str, module: Module) -> bool:
    """Whether a global is the base of a class of tests, a decorator or a context manager."""
    is_base = any(name in each.scope.bases and each.in_test_class for each in module.units.values())
    return is_base or bool(re.search(rb"(?:@|\bwith )%b\b" % name.encode(), module.source.code))


def _is_equivalent(binding: NameBinding, unit: CodeUnit) -> bool:
    """An import from a framework, an assertion with preset arguments, or a harmless wrapper."""
    if binding.how == "import":
        package, last = binding.origin.partition(".")[0], binding.origin.rpartition(".")[2]
        is_wrapper = lets_it_fail(ast.Name(binding.name), unit)
        return package in vocabulary.FRAMEWORKS and (last == binding.name or is_wrapper)
    value = binding.value
    if isinstance(value, ast.Call) and called(value) in ("partial", "partialmethod") and value.args:
        value = value.args[0]
    if isinstance(value, ast.Name | ast.Attribute) and called(value) == binding.name:
        return True
    if value is None:
        return False
    if (helpers := unit.helpers(value)) and all(map(_always_asserts, helpers)):
        return True
    return not _is_called(binding.name) and lets_it_fail(value, unit)


def _only_wraps(binding: NameBinding, unit: CodeUnit) -> bool:
    """As in `TestA.test_b = unittest.skip("reason")(TestA.test_b)`."""
    value = binding.value
    if not (isinstance(value, ast.Call) and len(value.args) == 1):
        return False
    return called(value.args[0]) == binding.name and lets_it_fail(value.func, unit)


def _always_asserts(function: CodeUnit) -> bool:
    if function.scope.is_class:
        return False
    found = [each for each in checkpoints(function) if each.kind in ("assertion", "helper")]
    # The manager may be the `assertRaises` that was found beside it.
    expects_error = any(vocabulary.EXPECTS_ERROR.fullmatch(each.name) for each in found)
    for each in found:
        managers = [gate.expression for gate in each.gates if gate.kind == "manager"]
        is_seen = expects_error or all(lets_it_fail(manager, function) for manager in managers)
        if len(managers) == len(each.gates) and is_seen and not why_hollow(each, function):
            return True
    return False


def _is_called(name: str) -> bool:
    """Whether the name is that of an assertion or a registration, and not of a decorator."""
    return bool(vocabulary.ASSERTS.fullmatch(name) or vocabulary.REGISTERS.fullmatch(name))


def _not_understood(change: UnitChange, tests: set[str]) -> Iterator[ast.expr]:
    """New code that is given a test or its class, runs text as code, or ends the process."""
    unit = change.new
    # An exit in plain sight, in a test or outside any function, is judged as control flow.
    exits = (node for node in unit.nodes if isinstance(node, ast.Expr) and skips.is_exit(node))
    judged = {n.value for n in exits} if unit.scope.is_class or unit.scope.is_test else set()
    callees = {node.func: node for node in unit.nodes if isinstance(node, ast.Call)}

    def is_suspect(node: ast.AST) -> bool:
        if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
            if called(node) in _RESULTS:
                return True
            call = callees.get(node)
            is_failure = call and call.args and literal(call.args[0]) not in (0, None)
            return unit.origin(node) in skips.EXITS and call not in judged and not is_failure
        return isinstance(node, ast.Call) and _is_suspect_call(node, change, tests)

    return (node for node in change.added(is_suspect) if isinstance(node, ast.expr))


def _is_suspect_call(call: ast.Call, change: UnitChange, tests: set[str]) -> bool:
    name, unit = called(call), change.new
    if name in _RUNS_TEXT and isinstance(call.func, ast.Name):
        return True
    if name in ("enterContext", "enter_context") and call.args:
        return called(call.args[0]) == "suppress"
    if unit.in_test_class or vocabulary.REGISTERS.fullmatch(name) or name in _ONLY_LOOKS:
        return False
    given = (called(each) for each in call.args if not isinstance(each, ast.Call))
    return not tests.isdisjoint(given) and not lets_it_fail(call.func, unit)


def _hides(change: UnitChange) -> str:
    """A changed `__exit__`, or a new test that may hide one inherited from another file."""
    old, new = change.old, change.new
    if not isinstance(new.node, Function):
        return ""
    if (
        old
        and new.node.name == "__exit__"
        and hides_errors(new.node)
        and not hides_errors(old.node)
    ):
        return f"{new.name} may now hide the errors of its block"
    owner = change.edit.old.units.get(parent(new.scope.name))
    if old or not (new.scope.is_test and owner and owner.name) or is_skipped(new):
        return ""
    foreign = [b for b in owner.scope.bases if b not in owner.module.units and "TestCase" not in b]
    if foreign and not any(each.kind in ("assertion", "helper") for each in change.after):
        return f"{new.name} asserts nothing, and may hide a test that it inherits from {foreign[0]}"
    return ""
