"""Questions about a block of statements: what it tests, what it changes, and how it ends."""

import ast
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from porter.analysis import fixtures, skips
from porter.analysis.data_flow import MUTATORS
from porter.analysis.guards import LIBRARIES
from porter.analysis.scopes import Path, called, dotted
from porter.syntax.nodes import Definition, Function, blocks, statements
from porter.syntax.source import Source

Block = Sequence[Any]

# Calls that only print, log or import.
QUIET = re.compile(
    r"print|warn(?:ing)?|info|debug|error|write|import_module|__import__|simplefilter|filterwarnings"
)
_LOOPS = (ast.For, ast.AsyncFor, ast.While)


def announces(block: Block) -> bool:
    """Whether a block ends in a skip or an error, which the results show."""
    for statement in block:
        if skips.is_skip(statement) or skips.is_failure(statement):
            return True
        if isinstance(statement, ast.Return) and statement.value and skips.is_mark(statement.value):
            return True  # a decorator that skips its test
    return False


def fails_the_test(block: Block) -> bool:
    """`self.fail(...)` or `raise AssertionError`, which an `if` makes into an assertion."""
    for statement in block:
        match statement:
            case ast.Raise(exc=ast.expr() as error) if called(error) == "AssertionError":
                return True
            case ast.Expr(value=ast.Call() as call) if called(call) == "fail":
                return True
    return False


def way_out(block: Block) -> Any:
    """The `return`, `continue`, `break` or exit in a block that jumps past the code after it."""
    for statement in block:
        if isinstance(statement, ast.Return | ast.Continue | ast.Break) or skips.is_exit(statement):
            return statement
    for statement in block:
        if not isinstance(statement, Function | ast.ClassDef):
            for inner in blocks(statement):
                found = None if announces(inner) else way_out(inner)
                is_local = isinstance(found, ast.Continue | ast.Break)
                if found and not (is_local and isinstance(statement, _LOOPS)):
                    return found
    return None


def jumped_over(jump: ast.stmt, path: Path) -> list[Any]:
    """The statements that do not run after a jump out of the statement that ends the path."""
    found: list[Any] = []
    for child, node in pairwise(reversed(path)):
        in_loop = isinstance(node, _LOOPS)
        for block in blocks(node):
            if child in block:
                # After a break or a return, the earlier statements do not run again either.
                repeats = in_loop and not isinstance(jump, ast.Continue)
                after = block[block.index(child) + 1 :]
                found += [*after, *block[: block.index(child)]] if repeats else after
        if isinstance(node, Function) or (in_loop and isinstance(jump, ast.Continue | ast.Break)):
            break
    return found


def work(block: Block) -> Iterator[Any]:
    """The statements that test something, define a test, or may do so."""
    for statement in statements(list(block)):
        match statement:
            case ast.Assert():
                yield statement
            case ast.ClassDef():
                if any(map(is_test, statements(statement.body))) or "Test" in statement.name:
                    yield statement
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                if is_test(statement):
                    yield statement
            case ast.ImportFrom():
                if any(re.match(r"Test(?!Case)|test_|\*", each.name) for each in statement.names):
                    yield statement
            case ast.Expr(value=ast.Call() | ast.Await() | ast.BoolOp() | ast.IfExp() as value):
                is_idle = QUIET.fullmatch(called(value)) or called(value) in MUTATORS
                if not (is_idle or skips.is_exit(statement) or skips.is_mark(value)):
                    yield statement
            case ast.Expr(value=ast.ListComp()):
                yield statement


def does_the_same(block: Block, lost: Block) -> bool:
    """Whether a block calls all that the lost statements call, if with other arguments."""
    if not block or any(isinstance(each, Definition) for each in lost):
        return False
    return _callees(lost) <= _callees(block)


def _callees(block: Block) -> Counter[str]:
    nodes = [node for statement in block for node in ast.walk(statement)]
    names = Counter(called(node) for node in nodes if isinstance(node, ast.Call))
    return names + Counter("assert" for node in nodes if isinstance(node, ast.Assert))


def expects_an_error(block: Block) -> bool:
    """Whether all that a block does is to expect an error, so that it records a limit of GPUs."""
    checks = [each for each in block if not isinstance(each, ast.Return | ast.Continue)]
    calls = (each.items[0].context_expr if isinstance(each, ast.With) else each for each in checks)
    names = [called(getattr(call, "value", call)) for call in calls]
    return bool(names) and all(name.startswith(("assertRaises", "raises")) for name in names)


def only_adds_skips(block: Block) -> bool:
    """Whether all that a block changes is a table of tests to skip or to expect a failure of."""
    targets = [*changed_targets(block)]
    names = (called(each.value if isinstance(each, ast.Subscript) else each) for each in targets)
    return bool(targets) and all(re.search(r"(?i)skip_list|skips|failures", n) for n in names)


def computations(block: Block) -> Iterator[Any]:
    """The assignments and returns that call something."""
    for statement in statements(list(block)):
        is_kept = isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Return)
        if is_kept and statement.value and has_call(statement.value):
            yield statement


def has_call(node: ast.AST) -> bool:
    return any(isinstance(each, ast.Call) and not skips.is_mark(each) for each in ast.walk(node))


def changed_targets(block: Block) -> Iterator[ast.AST]:
    """The variables, attributes and containers that a block sets, changes or deletes."""
    for statement in statements(list(block)):
        match statement:
            case ast.Assign() | ast.Delete():
                yield from statement.targets
            case ast.AnnAssign() | ast.AugAssign():
                yield statement.target
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                yield ast.Name(statement.name)
            case ast.Expr(value=ast.Call(func=ast.Attribute(value=owner, attr=method))):
                if method in MUTATORS:
                    yield owner


def is_test_switch(target: ast.AST) -> bool:
    """Whether setting or deleting this changes which tests are collected."""
    while isinstance(target, ast.Subscript):
        target = target.value
    name = called(target)
    if name in ("__test__", "load_tests", "collect_ignore", "globals", "vars", "__dict__"):
        return True
    owner = dotted(target)[:-1]
    if owner and owner[-1].startswith("Test") and name in fixtures.OF_CLASS | fixtures.HOOKS:
        return True
    return name.startswith("Test") or (bool(owner) and name.startswith(("test", "assert")))


def returns_value(block: Block) -> bool:
    return any(
        isinstance(getattr(each, "value", None), ast.Yield | ast.YieldFrom)
        or (isinstance(each, ast.Return) and each.value)
        for each in statements(list(block))
    )


def is_test(node: Any) -> bool:
    return isinstance(node, Function) and node.name.startswith("test")


def gives_an_answer(function: Any) -> bool:
    """Whether a function returns only truth values and flags, and no objects that it builds."""
    if not isinstance(function, Function):
        return False
    values = (each.value for each in statements(function.body) if isinstance(each, ast.Return))
    return not any(isinstance(each, ast.Call) and called(each)[:1].isupper() for each in values)


def sets_a_flag(statement: ast.stmt) -> bool:
    match statement:
        case ast.Assign(targets=[ast.Subscript()]) | ast.Assign(value=ast.Constant(value=bool())):
            return True
    return False


def removes_tests(block: Block) -> bool:
    """`del test_it`, `delattr(TestFoo, name)`, or a `setattr` that replaces a test."""
    for statement in statements(list(block)):
        match statement:
            case ast.Delete() if any(called(each).startswith("test") for each in statement.targets):
                return True
            case ast.Expr(value=call) if called(call) in ("delattr", "setattr"):
                if "test" in ast.unparse(call).lower():
                    return True
    return False


def is_for_a_library(block: Block, source: Source) -> bool:
    """Whether a part of a test is there for a library of NVIDIA's, which an NPU cannot run."""
    for each in work(block):
        makes_tests = isinstance(each, ast.Expr) and called(each.value).endswith("_tests")
        if makes_tests or isinstance(each, Definition):
            return False
    for statement in statements(list(block)):
        if isinstance(statement, ast.With):
            parts: Block = [item.context_expr for item in statement.items]
        else:
            is_quiet = isinstance(statement, ast.Expr) and QUIET.fullmatch(called(statement.value))
            parts = [] if is_quiet or any(blocks(statement)) else [statement]
        if any(names_a_library(part, source) for part in parts):
            return True
    return False


def names_a_library(node: ast.AST, source: Source) -> bool:
    return LIBRARIES.search(source.data, *source.span(node)) is not None
