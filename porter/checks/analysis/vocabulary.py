"""What the names in unittest, pytest and PyTorch's test harness mean."""

import ast
import re

from porter.rewrite.analysis.scopes import called, dotted

ASSERTS = re.compile(
    r"_*(assert|check(?!point)|expect(?!ed)|verify|validate|compare)\w*|\w+_?[cC]heck"
    r"|fail|raises|warns|common|run_subtests"
)
EXPECTS_ERROR = re.compile(r"assertRaises\w*|raises")
CATCHES_FAILURES = {"AssertionError", "failureException", "Exception", "BaseException"}
EXPECTS_FAILURE = re.compile(r"expectedFailure\w*|xfail\w*|TestFailure")
# The calls without which a class of tests is never made, or a file's tests never start.
REGISTERS = re.compile(r"instantiate_\w*tests?|copy_tests|run_tests|main")
# A call on a line of its own with such a name prepares a test, and checks nothing.
PREPARES = re.compile(
    r"(?i)_*(set|reset|clear|init|seed|print|log|skip|register|enable|disable|load|import|add_?clean"
    r"|tear|destroy|clean|sync|warn|update|patch|mark|make|create|remove|raise_on|enter)\w*"
)
EXITS = {"sys.exit", "exit", "quit", "os._exit", "pytest.exit"}
# The names of lists of tests or operators that are left out.
EXCLUSIONS = re.compile(r"(?i).*(skip|fail|block_?list|deny_?list|exclu|disabled|unsupported).*")
FIXTURES = {"setUp", "tearDown", "setUpClass", "tearDownClass", "setUpModule", "tearDownModule"}
# Packages whose decorators, base classes and runners do what their names say.
FRAMEWORKS = ("unittest", "pytest", "torch", "torch_npu", "porter")

# The skips that take a reason, each with the position of that argument.
_REASON_AT = {
    re.compile(r"skip|skipTest|SkipTest|skip_npu|skip_but_pass_in_sandcastle"): 0,
    re.compile(
        r"skipIf|skipif|skipUnless|skip(?!CUDA(Memory|NonDefault))[A-Z]\w*If|skip_but_pass_in_sandcastle_if"
    ): 1,
}


def reason_position(name: str) -> int | None:
    return next((at for names, at in _REASON_AT.items() if names.fullmatch(name)), None)


def is_exit(node: ast.AST) -> bool:
    """Whether a statement ends the process."""
    if isinstance(node, ast.Raise):
        return node.exc is not None and called(node.exc) in ("SystemExit", "KeyboardInterrupt")
    call = node.value if isinstance(node, ast.Expr) else None
    name = ".".join(dotted(call.func)) if isinstance(call, ast.Call) else ""
    if (
        isinstance(call, ast.Call)
        and call.args
        and getattr(call.args[0], "value", 0) in range(1, 256)
    ):
        return False  # a failure
    is_skip = "TEST_SKIPS" in ast.unparse(node) if name == "sys.exit" else False
    return not is_skip and name in EXITS


def is_skip(node: ast.AST) -> bool:
    """Whether a statement ends the test as skipped."""
    if isinstance(node, ast.Raise):
        return node.exc is not None and called(node.exc) == "SkipTest"
    call = node.value if isinstance(node, ast.Expr | ast.Return) else None
    if not isinstance(call, ast.Call):
        return False
    name = dotted(call.func)
    if name == ["sys", "exit"]:
        return "TEST_SKIPS" in ast.unparse(node)
    return name[-1] == "skipTest" or name == ["pytest", "skip"]


def is_failure(node: ast.AST) -> bool:
    """Whether a statement ends the test as failed."""
    if isinstance(node, ast.Raise):
        return not is_skip(node) and not is_exit(node)
    if isinstance(node, ast.Assert):
        return isinstance(node.test, ast.Constant) and not node.test.value
    return isinstance(node, ast.Expr) and called(node.value) == "fail"
