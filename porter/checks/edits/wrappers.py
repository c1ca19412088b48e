"""Tells whether a decorator or a context manager is known to run its code and to let it fail."""

import ast
import re
from typing import Any

from porter.analysis.scopes import called, dotted
from porter.analysis.skips import may_skip
from porter.checks.edits import vocabulary
from porter.checks.edits.cases import is_parametrizer
from porter.checks.edits.checkpoint_finder import is_seen, is_silent
from porter.checks.edits.module import CodeUnit, parameters
from porter.checks.edits.spelling import literal
from porter.syntax.nodes import Function, blocks, statements

_MOST_DEPTH = 8
_BUILTINS = {"open", "staticmethod", "classmethod"}
_HARMLESS = re.compile(
    r"(unittest\.)?mock\.patch.*|functools\.wraps|(warnings|tempfile|io|threading|numpy)\..*"
    r"|contextlib\.(contextmanager|nullcontext|closing|redirect_\w+|chdir)"
    r"|porter\..*|pytest\.(mark\..*|warns)|hypothesis\.(settings|seed|example)"
    # All of torch but its test harness and what replaces a function by a stub.
    r"|torch(_npu)?\.(?!testing\.|jit\.(unused|ignore|_overload)).*"
)
_HARMLESS_IN_HARNESS = re.compile(
    r"(precision|tolerance)Override|tf32_\w+|with_\w+|set_\w+|serialTest|suppress_warnings"
    r"|freeze_rng_state|Temporary\w+|\w+Guard|disable_\w+|enable_\w+|use_\w+|override_\w+"
    r"|largeTensorTest|deviceCountAtLeast|(un)?markDynamoStrictTest|wrap\w+|capture_\w+"
)
_ONLY_ELSEWHERE = ("onlyCPU", "onlyMeta", "onlyMPS", "onlyXPU", "onlyHPU")
_OF_TEST_CASE = re.compile(r"subTest|assert(?!Raises)\w+")


def lets_it_fail(wrapper: ast.expr, unit: CodeUnit, depth: int = 0) -> bool:
    """False also for any wrapper that porter does not know."""
    if depth > _MOST_DEPTH:
        return False
    if isinstance(wrapper, ast.IfExp):
        return all(lets_it_fail(each, unit, depth + 1) for each in (wrapper.body, wrapper.orelse))
    *owner, name = dotted(wrapper.func if isinstance(wrapper, ast.Call) else wrapper)
    if origin := unit.origin(wrapper):
        return _is_known(origin, wrapper, unit, depth)
    if name in _BUILTINS and not owner:
        return True
    if helpers := unit.helpers(getattr(wrapper, "func", wrapper)):
        return all(_passes_on(each.node, each, depth) for each in helpers)
    if owner:
        return owner == ["self"] and bool(_OF_TEST_CASE.fullmatch(name))
    bindings = unit.values.get(name) or unit.module.top.values.get(name)
    if not bindings:
        return False
    return all(
        _passes_on(unit.module.parsed(each.node), unit, depth)
        if each.how == "define"
        else each.value is not None and lets_it_fail(each.value, unit, depth + 1)
        for each in bindings
    )


def hides_errors(exit_method: Function) -> bool:
    """Whether an `__exit__` may return a true value."""
    returns = (each for each in statements(exit_method.body) if isinstance(each, ast.Return))
    return any(literal(each.value) for each in returns)


def _is_known(origin: str, wrapper: ast.expr, unit: CodeUnit, depth: int) -> bool:
    name = origin.rpartition(".")[2]
    if _HARMLESS.fullmatch(origin) or is_parametrizer(wrapper):
        return True
    if origin.partition(".")[0] not in vocabulary.FRAMEWORKS:
        sibling = unit.module.sibling(origin.rpartition(".")[0])
        return sibling is not None and lets_it_fail(ast.Name(name), sibling.top, depth + 1)
    if name == "decorateIf" and isinstance(wrapper, ast.Call) and wrapper.args:
        return lets_it_fail(wrapper.args[0], unit, depth + 1)
    is_skip = may_skip(name) and not name.startswith(_ONLY_ELSEWHERE)
    return is_skip or bool(_HARMLESS_IN_HARNESS.fullmatch(name))


def _passes_on(node: ast.AST, unit: CodeUnit, depth: int) -> bool:
    """For a decorator or a context manager that the file defines."""
    if isinstance(node, ast.ClassDef):
        methods = {each.name: each for each in node.body if isinstance(each, Function)}
        is_plain = "__exit__" in methods and "__call__" not in methods
        return is_plain and not hides_errors(methods["__exit__"])
    return isinstance(node, Function) and _WrapperPaths(unit, depth + 1).passes_on(node)


class _WrapperPaths:
    """Follows each path through a function. Each must run what was given, or return what does."""

    def __init__(self, unit: CodeUnit, depth: int, outer: "_WrapperPaths | None" = None) -> None:
        self.unit, self.depth = unit, depth
        self.given: set[str] = set(outer.given) if outer else set()
        self.inner: dict[str, Function] = dict(outer.inner) if outer else {}

    def passes_on(self, function: Function) -> bool:
        self.given.update(parameters(function))
        self.inner |= {f.name: f for f in statements(function.body) if isinstance(f, Function)}
        return self.depth <= _MOST_DEPTH and self._block(function.body) is True

    def _block(self, body: list[ast.stmt]) -> bool | None:
        """True if each path does its job, False if one may not, and None if some path goes on."""
        return next((done for done in map(self._statement, body) if done is not None), None)

    def _statement(self, node: Any) -> bool | None:
        if isinstance(node, Function | ast.ClassDef):
            return None
        if not (inside := list(blocks(node))):
            if is_seen([node]) or any(map(self._forwards, ast.walk(node))):
                return True
            return self._is_wrapper(node.value) if isinstance(node, ast.Return) else None
        results = [self._block(block) for block in inside]
        if False in results:
            return False
        if isinstance(node, ast.If):
            return True if results == [True, True] else None
        if not results[0] or not (isinstance(node, ast.With) or hasattr(node, "handlers")):
            return None
        managers = (item.context_expr for item in getattr(node, "items", ()))
        handlers = getattr(node, "handlers", ())
        return all(map(self._is_wrapper, managers)) and not any(map(is_silent, handlers))

    def _forwards(self, node: ast.AST) -> bool:
        callee = getattr(node, "func", None)
        return isinstance(node, ast.Yield) or getattr(callee, "id", None) in self.given

    def _is_wrapper(self, value: ast.expr | None) -> bool:
        if value is None or isinstance(value, ast.Lambda):
            return False
        if isinstance(value, ast.Name) and value.id in self.given:
            return True
        if isinstance(value, ast.Call) and isinstance(value.func, ast.Call):
            value = value.func  # `skipIf(...)(function)`
        if function := self.inner.get(called(value)):
            return _WrapperPaths(self.unit, self.depth + 1, self).passes_on(function)
        return lets_it_fail(value, self.unit, self.depth)
