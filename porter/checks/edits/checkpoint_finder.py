"""Finds what has to run for a test to test anything, and everything that decides if it does."""

import ast
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Any

from porter.analysis import skips
from porter.analysis.scopes import called, dotted
from porter.checks.edits import vocabulary
from porter.checks.edits.checkpoints import Checkpoint, Gate, Kind
from porter.checks.edits.module import CodeUnit, is_test_code, parameters
from porter.checks.edits.spelling import plain
from porter.syntax.nodes import Function

_EXITS = {ast.Return: "return", ast.Continue: "continue", ast.Break: "break"}
_LOOPS = (ast.For, ast.AsyncFor, ast.While)
_MOST_INLINED = 200


@dataclass(frozen=True)
class _Place:
    gates: tuple[Gate, ...] = ()
    function: Any = None  # the innermost one
    wrapped: frozenset[str] = frozenset()  # the parameters of the functions around that one
    calls: tuple[ast.AST, ...] = ()
    is_caught: bool = False  # an error that is raised here may not end the test

    def behind(self, *gates: Gate) -> "_Place":
        return replace(self, gates=self.gates + gates)


@dataclass(frozen=True)
class _Exit:
    node: ast.stmt
    conditions: tuple[ast.expr, ...]  # that all hold when it is reached
    block: range

    def under(self, condition: ast.expr) -> "_Exit":
        return replace(self, conditions=(condition, *self.conditions))

    @property
    def gate(self) -> Gate:
        reached = ast.BoolOp(ast.And(), list(self.conditions))
        return Gate("exit", self.node, reached, False, self.block)


def checkpoints(
    unit: CodeUnit, new_helpers: Collection[str] = (), node: Any = None
) -> list[Checkpoint]:
    """Those of the unit, or of a function inside it. A new helper counts where it is used."""
    finder = _Finder(unit, new_helpers)
    if unit.scope.is_class and node is None:
        finder.block(unit.node.body, _Place(), in_class=True)
    else:
        finder.function(node or unit.node, _Place())
    return finder.found


def lines(block: list[ast.stmt]) -> range:
    return range(block[0].lineno, (block[-1].end_lineno or 0) + 1) if block else range(0)


def is_seen(block: list[ast.stmt]) -> bool:
    """Whether results show that this block was run, as a skip or as a failure."""
    for node in block:
        if skips.is_skip(node) or skips.is_failure(node):
            return True
        if isinstance(node, ast.If) and is_seen(node.body) and is_seen(node.orelse):
            return True
        if any(type(each) in _EXITS for each in ast.walk(node)):
            break
    return False


def is_silent(handler: ast.ExceptHandler) -> bool:
    """Whether a handler may let the test pass, or turns a failed assertion into a skip."""
    caught = {called(each) for each in ast.walk(handler.type or ast.Name("BaseException"))}
    is_skip = any(map(skips.is_skip, handler.body))
    return not is_seen(handler.body) or (is_skip and bool(caught & vocabulary.CATCHES_FAILURES))


class _Finder:
    def __init__(self, unit: CodeUnit, new_helpers: Collection[str]) -> None:
        self.unit, self.module, self.new_helpers = unit, unit.module, new_helpers
        self.found: list[Checkpoint] = []
        self._inner_helpers: set[str] = set()
        self._inlined = 0

    def function(self, node: Function, place: _Place) -> None:
        outer = parameters(place.function) if place.function and not place.calls else []
        place = replace(place, function=node, wrapped=place.wrapped.union(outer), is_caught=False)
        first = len(self.found)
        self.block(node.body, place)
        own = self.found[first:]
        why = "it is `async`" if isinstance(node, ast.AsyncFunctionDef) else ""
        spot = next((each for each in _own_nodes(node) if _is_yield(each)), node)
        if spot is not node and "contextmanager" not in map(called, node.decorator_list):
            why = "`yield` makes it a generator"
        for each in own if why else ():
            each.gates.append(Gate("deferred", spot, why=f"{node.name} never starts, as {why}"))

    def block(self, body: list[ast.stmt], place: _Place, in_class: bool = False) -> list[_Exit]:
        """Returns the ways to leave the block early."""
        exits: list[_Exit] = []
        for node in body:
            found = self._statement(node, place, in_class)
            if skips.is_skip(node):
                # What follows is skipped visibly, so it makes no difference if that is left.
                self.block(
                    [n for n in body[body.index(node) + 1 :] if type(n) not in _EXITS], place
                )
                break
            is_caught = isinstance(node, ast.Raise) and place.is_caught
            if type(node) in _EXITS or skips.is_exit(node) or is_caught:
                found = [_Exit(node, (), lines(body))]
            exits += found
            place = place.behind(*(each.gate for each in found))
        return exits

    def _statement(self, node: Any, place: _Place, in_class: bool) -> list[_Exit]:
        if isinstance(node, Function | ast.ClassDef):
            self._definition(node, place, in_class)
        elif isinstance(node, ast.If):
            return self._if(node, place, in_class)
        elif isinstance(node, _LOOPS):
            return self._loop(node, place, in_class)
        elif isinstance(node, ast.With | ast.AsyncWith):
            return self._with(node, place, in_class)
        elif hasattr(node, "handlers"):
            return self._try(node, place, in_class)
        elif isinstance(node, ast.Match):
            exits = []
            for case in node.cases:
                said = f"{plain(node.subject)} is {plain(case.pattern)}"
                test = ast.BoolOp(ast.And(), [ast.Name(said), case.guard or ast.Constant(True)])
                inside = place.behind(Gate("condition", case.pattern, test))
                exits += [each.under(test) for each in self.block(case.body, inside, in_class)]
            return exits
        else:
            self._simple(node, place)
        return []

    def _definition(self, node: Any, place: _Place, in_class: bool) -> None:
        is_class = isinstance(node, ast.ClassDef)
        is_test = in_class and node.name.startswith("test")
        names = [node.name, *map(called, node.bases)] if is_class else []
        if is_test or any("Test" in name for name in names):
            self._add("test", node, place)
        if place.function is None or (node.name in self.new_helpers and not in_class):
            return
        first = len(self.found)
        if is_class:
            self.block(node.body, place, in_class=True)
        else:
            self.function(node, place)
        if len(self.found) > first and not (is_class or in_class):
            self._inner_helpers.add(node.name)

    def _if(self, node: ast.If, place: _Place, in_class: bool) -> list[_Exit]:
        self._expression(node.test, place)
        exits = []
        for truth, taken, other in (True, node.body, node.orelse), (False, node.orelse, node.body):
            if not taken:
                continue
            inside = place
            if not is_seen(other):
                inside = place.behind(Gate("condition", node, node.test, truth, lines(other)))
            test = node.test if truth else ast.UnaryOp(ast.Not(), node.test)
            exits += [each.under(test) for each in self.block(taken, inside, in_class)]
        return exits

    def _loop(self, node: Any, place: _Place, in_class: bool) -> list[_Exit]:
        source = node.test if isinstance(node, ast.While) else node.iter
        self._expression(source, place)
        gate = Gate("condition" if isinstance(node, ast.While) else "loop", node, source)
        first = len(self.found)
        exits = self.block(node.body, place.behind(gate), in_class)
        exits = [each.under(ast.Name("the loop gets there")) for each in exits]
        ending = [each for each in exits if not isinstance(each.node, ast.Continue)]
        for checkpoint in self.found[first:]:  # they miss the later rounds
            checkpoint.gates += [each.gate for each in ending if each.node.lineno > checkpoint.line]
        after = self.block(node.orelse, place.behind(*(each.gate for each in ending)), in_class)
        return [each for each in ending if not isinstance(each.node, ast.Break)] + after

    def _with(self, node: ast.With | ast.AsyncWith, place: _Place, in_class: bool) -> list[_Exit]:
        inside = place
        for manager in (item.context_expr for item in node.items):
            first = len(self.found)
            self._expression(manager, inside)
            for checkpoint in self.found[first : first + 1]:
                checkpoint.body = node.body if checkpoint.node is manager else []
            inside = inside.behind(Gate("manager", manager, manager))
            if vocabulary.EXPECTS_ERROR.fullmatch(called(manager)):
                inside = replace(inside, is_caught=True)
        exits = self.block(node.body, inside, in_class)
        return [each for each in exits if not isinstance(each.node, ast.Raise) or place.is_caught]

    def _try(self, node: Any, place: _Place, in_class: bool) -> list[_Exit]:
        silent = list(filter(is_silent, node.handlers))
        gates = [Gate("handler", each, each.type or ast.Name("BaseException")) for each in silent]
        first = len(self.found)
        inside = replace(place.behind(*gates), is_caught=place.is_caught or bool(silent))
        exits = self.block(node.body, inside, in_class)
        exits = [each for each in exits if not isinstance(each.node, ast.Raise) or place.is_caught]
        exits += self.block(node.orelse, place.behind(*gates), in_class)
        for handler in node.handlers:
            raised = ast.Name("an error is caught")
            inside = place.behind(Gate("condition", handler, raised))
            exits += [each.under(raised) for each in self.block(handler.body, inside, in_class)]
        guarded = self.found[first:]
        last = self.block(node.finalbody, place, in_class)
        for checkpoint in guarded:  # leaving a `finally` block drops the error on its way out
            checkpoint.gates += [Gate("handler", e.node, ast.Name("BaseException")) for e in last]
        return exits + last

    def _simple(self, node: ast.stmt, place: _Place) -> None:
        first = len(self.found)
        in_test = self.unit.scope.is_test and place.function is self.unit.node
        self._expression(
            node, place, getattr(node, "value", None) if type(node) is ast.Expr else None
        )
        raised = called(node.exc) if isinstance(node, ast.Raise) and node.exc else ""
        fails = raised and in_test and skips.is_failure(node) and not place.is_caught
        if isinstance(node, ast.Assert) or raised == "AssertionError" or fails:
            self._add("assertion", node, place)
        elif len(self.found) == first and (in_test or place.calls):
            calls = any(isinstance(each, ast.Call) for each in ast.walk(node))
            if calls and not skips.is_skip(node):
                self._add("step", node, place)

    def _expression(self, top: ast.AST, place: _Place, alone: ast.AST | None = None) -> None:
        """`alone` is the expression whose value the statement throws away."""
        todo = [(top, place)]
        while todo:
            node, place = todo.pop()
            if isinstance(node, ast.Call):
                self._call(node, place, node is alone)
            elif isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
                self._use(node, node, place)
            elif _is_yield(node) and not self.unit.scope.is_test:
                self._add("forward", node, place)
            todo += reversed(list(_children(node, place)))

    def _call(self, call: ast.Call, place: _Place, is_alone: bool) -> None:
        *owner, name = dotted(call.func)
        if self._use(call.func, call, place):
            return
        ends_chain = name == "run" and owner == [""] and "check" in ast.unparse(call.func)
        if (vocabulary.ASSERTS.fullmatch(name) and name != "FileCheck") or ends_chain:
            self._add("assertion", call, place)
        elif vocabulary.REGISTERS.fullmatch(name) or (
            name == "setattr" and not self.unit.scope.is_test
        ):
            self._add("registration", call, place)
        elif not owner and name in place.wrapped and not self.unit.scope.is_test:
            self._add("forward", call, place)
        elif is_alone and not vocabulary.PREPARES.fullmatch(name):
            on_case = owner == ["self"] and self.unit.in_test_class
            is_foreign = on_case and not self.unit.helpers(call.func)
            if is_foreign or "test" in name.lower() or is_test_code(self.unit.origin(call)):
                self._add("helper", call, place)

    def _use(self, name: ast.expr, use: ast.expr, place: _Place) -> bool:
        """Records the use of a function of this file. Returns whether it is one that matters."""
        plain_name = name.id if isinstance(name, ast.Name) else ""
        helpers = self.unit.helpers(name)
        if (plain_name or helpers) and called(name) in self.new_helpers:
            # `super().name()` in the new method means another function of that name.
            others = (each.node for each in helpers if each is not self.unit)
            self._inline(self.unit.definition(plain_name) or next(others, None), use, place)
        elif plain_name in self._inner_helpers or any(each.asserts for each in helpers):
            self._add("helper", use, place)
        else:
            return False
        return True

    def _inline(self, function: Any, use: ast.expr, place: _Place) -> None:
        self._inlined += 1
        if (
            not isinstance(function, Function)
            or use in place.calls
            or self._inlined > _MOST_INLINED
        ):
            return
        if not isinstance(use, ast.Call):
            why = f"porter cannot tell whether {function.name} is called"
            place = place.behind(Gate("deferred", use, why=why))
        place = place.behind(*(Gate("manager", each, each) for each in function.decorator_list))
        self.function(function, replace(place, calls=(*place.calls, use)))

    def _add(self, kind: Kind, node: ast.AST, place: _Place) -> None:
        self.found.append(Checkpoint(kind, node, list(place.gates), place.calls))


def _children(node: ast.AST, place: _Place) -> Iterable[tuple[ast.AST, _Place]]:
    """The parts of an expression, each behind whatever decides if it is computed."""
    if isinstance(node, ast.Call):
        if not isinstance(node.func, ast.Name):
            yield node.func.value if isinstance(node.func, ast.Attribute) else node.func, place
        yield from ((each, place) for each in (*node.args, *node.keywords))
    elif isinstance(node, ast.IfExp):
        yield node.test, place
        for truth, part in (True, node.body), (False, node.orelse):
            instead = range(node.lineno, (node.end_lineno or 0) + 1)
            yield part, place.behind(Gate("condition", node, node.test, truth, instead))
    elif isinstance(node, ast.BoolOp):
        for value in node.values:
            yield value, place
            place = place.behind(Gate("condition", value, value, isinstance(node.op, ast.And)))
    elif isinstance(node, ast.Lambda):
        why = "porter cannot tell whether the `lambda` is called"
        yield node.body, place.behind(Gate("deferred", node, why=why))
    elif loops := getattr(node, "generators", None):
        if isinstance(node, ast.GeneratorExp):
            why = "porter cannot tell whether the generator is run"
            place = place.behind(Gate("deferred", node, why=why))
        for loop in loops:
            yield loop.iter, place
            filters = (Gate("condition", test, test) for test in loop.ifs)
            place = place.behind(Gate("loop", loop.iter, loop.iter), *filters)
        yield from ((each, place) for each in ast.iter_child_nodes(node) if each not in loops)
    else:
        yield from ((each, place) for each in ast.iter_child_nodes(node))


def _is_yield(node: ast.AST) -> bool:
    return isinstance(node, ast.Yield | ast.YieldFrom)


def _own_nodes(function: Function) -> list[ast.AST]:
    """The nodes of a function, without those of the functions inside it."""
    found: list[ast.AST] = list(function.body)
    for node in found:
        if not isinstance(node, Function | ast.Lambda):
            found += ast.iter_child_nodes(node)
    return found
