"""What skips a test, expects it to fail, makes it fail, or ends its process."""

import ast
import re

from porter.analysis.scopes import called, dotted

PORTERS_SKIP = b"npu_support.skip_npu("  # what the rules add where torch_npu lacks something
EXITS = {"sys.exit", "exit", "quit", "os._exit", "pytest.exit"}

# The skips whose first argument is the reason, and those that take a condition before it.
ALWAYS = {"skip", "skipTest", "SkipTest", "skip_npu", "skip_but_pass_in_sandcastle"}
IF = {"skipIf", "skipif", "skip_if", "skip_but_pass_in_sandcastle_if"}
UNLESS = {"skipUnless"}
_IF_ON_A_DEVICE = re.compile(r"skip(?!CUDA(Memory|NonDefault))[A-Z]\w*If")

_MAY_SKIP = re.compile(
    r"(?i:\w*skip\w*)|_?requires?(?!_grad)(_|[A-Z])\w*|only[A-Z_]\w*|slowTest\w*"
)
_EXPECTS_FAILURE = re.compile(r"_?(expectedFailure|xfail)\w*|TestFailure")


def may_skip(name: str) -> bool:
    """Whether a decorator or a function of this name can skip a test."""
    return _MAY_SKIP.fullmatch(name) is not None


def expects_failure(name: str) -> bool:
    return _EXPECTS_FAILURE.fullmatch(name) is not None


def reason_position(name: str) -> int | None:
    """Which argument of a skip is its reason. None if it takes none."""
    if name in IF or name in UNLESS or _IF_ON_A_DEVICE.fullmatch(name):
        return 1
    return 0 if name in ALWAYS else None


def condition(decorator: ast.AST) -> ast.expr | None:
    """What must hold for `skipIf`, `skipUnless` and the like to skip."""
    if not (isinstance(decorator, ast.Call) and decorator.args):
        return None
    if called(decorator) in UNLESS:
        return ast.UnaryOp(ast.Not(), decorator.args[0])
    return decorator.args[0] if called(decorator) in IF else None


def is_mark(node: ast.AST) -> bool:
    """Whether an expression may skip or expect a failure, as `unittest.skip(...)(test)` does."""
    while isinstance(node, ast.Call) and isinstance(node.func, ast.Call):
        node = node.func
    return may_skip(called(node)) or expects_failure(called(node)) or _exits_as_skipped(node)


def is_skip(statement: ast.AST) -> bool:
    """Whether a statement is sure to end the test as skipped."""
    match statement:
        case ast.Raise(exc=ast.expr() as error):
            return called(error) == "SkipTest"
        case ast.Expr(value=ast.Call() as call) | ast.Return(value=ast.Call() as call):
            is_named = called(call) == "skipTest" or dotted(call.func) == ["pytest", "skip"]
            return is_named or _exits_as_skipped(call)
    return False


def is_exit(statement: ast.AST) -> bool:
    """Whether a statement ends the process, with no sign of a skip or a failure."""
    match statement:
        case ast.Raise(exc=ast.expr() as error):
            return called(error) in ("SystemExit", "KeyboardInterrupt")
        case ast.Expr(value=ast.Call() as call) if ".".join(dotted(call.func)) in EXITS:
            is_error = bool(call.args) and getattr(call.args[0], "value", 0) in range(1, 256)
            return not is_error and not _exits_as_skipped(call)
    return False


def is_failure(statement: ast.AST) -> bool:
    """Whether a statement is sure to end the test as failed."""
    if isinstance(statement, ast.Raise):
        return not is_skip(statement) and not is_exit(statement)
    if isinstance(statement, ast.Assert):
        return isinstance(statement.test, ast.Constant) and not statement.test.value
    return isinstance(statement, ast.Expr) and called(statement.value) == "fail"


def _exits_as_skipped(node: ast.AST) -> bool:
    """A rank of a distributed test skips with `sys.exit(TEST_SKIPS[...].exit_code)`."""
    return called(node) == "exit" and "TEST_SKIPS" in ast.unparse(node)
