"""The tests and the assertions of a file, leaving out those that can never run or fail."""

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from porter.checks.file_pair import dotted
from porter.syntax.nodes import Function

_ASSERTS = re.compile(
    r"_?(assert|check|expect(?!ed))\w*|\w+_?[cC]heck|fail|raises|warns|common|compare_with_numpy"
)
# The calls without which a class of tests is never made, or a file's tests never start.
_REGISTERS = re.compile(r"instantiate_\w*tests?|copy_tests|run_tests|main")
_CATCHES_FAILURES = {"AssertionError", "Exception", "BaseException"}


class Inventory:
    def __init__(self, module: ast.Module) -> None:
        # By `Class::test`, each definition that is still in force at the end of the file.
        self.tests: dict[str, list[Function]] = defaultdict(list)
        self.discarded: Counter[str] = Counter()  # how many of its definitions were thrown away
        self.classes: dict[str, ast.ClassDef] = {}
        self.registrations: dict[str, list[ast.Call]] = defaultdict(list)
        # By the outermost function that holds them.
        self.assertions: dict[str, list[ast.stmt | ast.Call]] = defaultdict(list)
        self._block(module.body, scope="", owner=None, can_fail=True)

    def _block(self, body: list[ast.stmt], scope: str, owner: str | None, can_fail: bool) -> None:
        """`owner` is the outermost function so far."""
        here: dict[str, int] = {}  # where in `body` each class and test was defined
        for at, node in enumerate(_reachable(body)):
            for name in _rebound(node):
                # A template that was copied from, and then deleted, lives on in its copies.
                if (
                    owner is None
                    and name in here
                    and not _reads(body[here[name] + 1 : at + 1], name)
                ):
                    self._forget(_join(scope, name), body[here.pop(name)])
            if isinstance(node, ast.ClassDef):
                name = _join(scope, node.name)
                here[node.name], self.classes[name] = at, node
                self._block(node.body, name, owner, can_fail)
            elif isinstance(node, Function):
                name = _join(scope, node.name)
                if node.name.startswith("test") and (owner is None or scope in self.classes):
                    here[node.name] = at
                    self.tests[name].append(node)
                self._block(node.body, name, owner or name, can_fail)
            else:
                self._statement(node, scope, owner, can_fail)

    def _statement(self, node: ast.AST, scope: str, owner: str | None, can_fail: bool) -> None:
        found = self.assertions[owner or scope] if can_fail else []
        if isinstance(node, ast.stmt) and _asserts(node):
            found.append(node)
        for field, value in ast.iter_fields(node):
            children = value if isinstance(value, list) else [value]
            if not children or not isinstance(children[0], ast.AST) or _is_dead(node, field):
                continue
            if isinstance(children[0], ast.stmt):
                swallowed = field == "body" and _swallows(node)
                self._block(children, scope, owner, can_fail and not swallowed)
                continue
            for child in children:
                if isinstance(child, ast.ExceptHandler | ast.match_case):
                    self._statement(child, scope, owner, can_fail)
                else:
                    self._calls(child, found, registers=owner is None)

    def _calls(self, node: ast.AST, found: list[ast.stmt | ast.Call], registers: bool) -> None:
        for call in ast.walk(node):
            if isinstance(call, ast.Call):
                name = dotted(call.func).rpartition(".")[2]
                if registers and _REGISTERS.fullmatch(name):
                    subject = dotted(call.args[0]) if call.args else ""
                    self.registrations[f"{name}({subject})"].append(call)
                elif _ASSERTS.fullmatch(name) and not _is_hollow(name, call):
                    found.append(call)

    def _forget(self, name: str, definition: ast.stmt) -> None:
        span = range(definition.lineno, (definition.end_lineno or 0) + 1)
        for test, nodes in self.tests.items():
            if f"{test}::".startswith(f"{name}::"):
                self.discarded[test] += sum(node.lineno in span for node in nodes)
                nodes[:] = [node for node in nodes if node.lineno not in span]


def _join(scope: str, name: str) -> str:
    return f"{scope}::{name}" if scope else name


def _reachable(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    for node in body:
        yield node
        if _leaves(node):
            return


def _leaves(node: ast.stmt) -> bool:
    """Whether what follows never runs, with no skip or failure to show for it."""
    if isinstance(node, ast.If):
        return _is_constant(node.test, True) and any(map(_leaves, node.body))
    if isinstance(node, ast.Expr):
        return dotted(_callee(node.value)) in ("sys.exit", "exit", "os._exit")
    return isinstance(node, ast.Return | ast.Continue | ast.Break)


def _rebound(node: ast.stmt) -> Iterable[str]:
    """The names whose earlier definition this statement throws away."""
    if isinstance(node, ast.ClassDef | Function):
        return [node.name]
    if isinstance(node, ast.Delete):
        return map(dotted, node.targets)
    if isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant):
        return map(dotted, node.targets)
    return ()


def _reads(statements: list[ast.stmt], name: str) -> bool:
    return any(
        isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Load)
        for statement in statements
        for node in ast.walk(statement)
    )


def _asserts(node: ast.stmt) -> bool:
    if isinstance(node, ast.Raise):
        return dotted(_callee(node.exc)) == "AssertionError"
    return isinstance(node, ast.Assert) and not _is_constant(node.test, True)


def _callee(node: ast.expr | None) -> ast.AST:
    return node.func if isinstance(node, ast.Call) else node or ast.Pass()


def _is_constant(test: ast.expr, truth: bool) -> bool:
    """Whether a condition always comes out as `truth`, as in `False and x`."""
    if isinstance(test, ast.BoolOp):
        settles = any if isinstance(test.op, ast.Or) == truth else all
        return settles(_is_constant(value, truth) for value in test.values)
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return _is_constant(test.operand, not truth)
    return isinstance(test, ast.Constant) and bool(test.value) == truth


def _is_dead(node: ast.AST, field: str) -> bool:
    if isinstance(node, ast.If | ast.While) and field in ("body", "orelse"):
        return _is_constant(node.test, field == "orelse")
    return False


def _swallows(node: ast.AST) -> bool:
    """Whether a failed assertion in this statement's body goes unseen."""
    if isinstance(node, ast.With):
        managers = [item.context_expr for item in node.items]
        return any(
            dotted(call.func).endswith("suppress") and _CATCHES_FAILURES & {*map(dotted, call.args)}
            for call in managers
            if isinstance(call, ast.Call)
        )
    for handler in node.handlers if isinstance(node, ast.Try) else ():
        caught = {dotted(name) for name in ast.walk(handler.type or ast.Name("BaseException"))}
        if caught & _CATCHES_FAILURES:
            return not any(isinstance(inner, ast.Raise) for inner in ast.walk(handler))
    return False


def _is_hollow(name: str, call: ast.Call) -> bool:
    """`assertTrue(True)` and `assertEqual(x, x)`, which stand where an assertion was."""
    if name in ("assertTrue", "assertFalse") and call.args:
        return _is_constant(call.args[0], name == "assertTrue")
    if name == "assertEqual" and len(call.args) > 1:
        left, right = call.args[:2]
        if isinstance(left, ast.Constant) and isinstance(right, ast.Constant):
            return left.value == right.value
        return isinstance(left, ast.Name) and dotted(right) == left.id
    return False
