"""Tells whether a decorator or a context manager is known to run its code and to let it fail."""

import ast
import re

from porter.checks.analysis import vocabulary
from porter.checks.analysis.cases import is_parametrizer
from porter.checks.analysis.checkpoints import Checkpoint, checkpoints, is_seen
from porter.checks.analysis.module import Unit, parameters
from porter.checks.analysis.spelling import literal
from porter.rewrite.analysis.scopes import called, dotted
from porter.syntax.nodes import Function, statements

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
_SKIPS = re.compile(r"(?i).*(skip|require).*|only(?!CPU|Meta|MPS|XPU|HPU)[A-Z]\w*")
_OF_TEST_CASE = re.compile(r"subTest|assert(?!Raises)\w+")


def lets_it_fail(wrapper: ast.expr, unit: Unit, depth: int = 0) -> bool:
    """False also for any wrapper that porter does not know."""
    if depth > 8:
        return False
    if isinstance(wrapper, ast.IfExp):
        return all(lets_it_fail(each, unit, depth + 1) for each in (wrapper.body, wrapper.orelse))
    *owner, name = dotted(wrapper.func if isinstance(wrapper, ast.Call) else wrapper)
    if origin := unit.origin(wrapper):
        return _is_known(origin, wrapper, unit, depth)
    if own := unit.module.own_function(getattr(wrapper, "func", wrapper)):
        return all(_passes_on(each.node, each, depth) for each in unit.module.functions[own])
    if owner:
        return owner == ["self"] and bool(_OF_TEST_CASE.fullmatch(name))
    bindings = unit.values.get(name) or unit.module.top.values.get(name)
    if not bindings:
        return name in _BUILTINS
    return all(
        _passes_on(each.node, unit, depth)
        if each.how == "define"
        else each.value is not None and lets_it_fail(each.value, unit, depth + 1)
        for each in bindings
    )


def hides_errors(exit_method: Function) -> bool:
    """Whether an `__exit__` may return a true value."""
    returns = (each for each in statements(exit_method.body) if isinstance(each, ast.Return))
    return any(literal(each.value) for each in returns)


def _is_known(origin: str, wrapper: ast.expr, unit: Unit, depth: int) -> bool:
    name = origin.rpartition(".")[2]
    if _HARMLESS.fullmatch(origin) or is_parametrizer(wrapper):
        return True
    if origin.partition(".")[0] not in vocabulary.FRAMEWORKS:
        return False
    if name == "decorateIf" and isinstance(wrapper, ast.Call) and wrapper.args:
        return lets_it_fail(wrapper.args[0], unit, depth + 1)
    return bool(_SKIPS.fullmatch(name) or _HARMLESS_IN_HARNESS.fullmatch(name))


def _passes_on(node: ast.AST, unit: Unit, depth: int) -> bool:
    """For a decorator or a context manager that the file defines."""
    if isinstance(node, ast.ClassDef):
        methods = {each.name: each for each in node.body if isinstance(each, Function)}
        is_plain = "__exit__" in methods and "__call__" not in methods
        return is_plain and not hides_errors(methods["__exit__"])
    if not isinstance(node, Function):
        return False
    forwards = [each for each in checkpoints(unit, node=node) if each.kind == "forward"]
    if not all(_always_runs(each, forwards, unit, depth) for each in forwards):
        return False
    return _gives_wrapper(node, set(), forwards, unit, depth)


def _always_runs(forward: Checkpoint, forwards: list[Checkpoint], unit: Unit, depth: int) -> bool:
    for gate in forward.gates:
        if gate.kind == "manager":
            if not lets_it_fail(gate.expression, unit, depth + 1):
                return False
        elif gate.kind not in ("condition", "exit") or not _has_alternative(
            gate.node, gate.instead, forwards
        ):
            return False
    return True


def _has_alternative(node: ast.AST, instead: range, forwards: list[Checkpoint]) -> bool:
    """A `return` of a value above the wrapper is judged by that value."""
    if isinstance(node, ast.Return) and isinstance(node.value, ast.Name | ast.Call):
        return True
    follows_return = isinstance(node, ast.If) and isinstance(node.body[-1], ast.Return)
    after = range(node.lineno, 2**31) if isinstance(node, ast.If) and follows_return else instead
    return sum(each.line in after for each in forwards) > follows_return


def _gives_wrapper(
    function: Function, given: set[str], forwards: list[Checkpoint], unit: Unit, depth: int
) -> bool:
    """Whether a function calls what it was given, or returns only things that do."""
    own = list(statements(function.body))
    inner = {each.name: each for each in own if isinstance(each, Function)}
    spans = [range(each.lineno, (each.end_lineno or 0) + 1) for each in (function, *inner.values())]
    calls = [
        each.line for each in forwards if [each.line in span for span in spans].count(True) == 1
    ]
    if any(line in spans[0] for line in calls):
        returns = (each for each in own if isinstance(each, ast.Return) and each.lineno < calls[-1])
        return all(each.value is None or each.lineno in calls for each in returns)
    if is_seen(function.body):
        return True
    given = given.union(parameters(function))
    values = [each.value for each in own if isinstance(each, ast.Return)]
    return bool(values) and all(_is_wrapper(v, given, inner, forwards, unit, depth) for v in values)


def _is_wrapper(
    value: ast.expr | None,
    given: set[str],
    inner: dict[str, Function],
    forwards: list[Checkpoint],
    unit: Unit,
    depth: int,
) -> bool:
    if isinstance(value, ast.Name) and value.id in given:
        return True
    if value is None or isinstance(value, ast.Lambda):
        return value is not None and called(value.body) in parameters(value)
    if called(value) in inner:
        return _gives_wrapper(inner[called(value)], given, forwards, unit, depth)
    if isinstance(value, ast.Call) and isinstance(value.func, ast.Call):
        value = value.func  # `skipIf(...)(function)`
    return lets_it_fail(value, unit, depth + 1)
