"""Follows a value that differs between an NPU and a GPU to the places where it decides what runs.

A value goes on through every expression and call that is not known to end it, so a spelling that
nobody thought of is reported, and not missed.
"""

import ast
import re
from collections import deque
from typing import Any

from porter.analysis import guards, skips
from porter.analysis.conditions import GPUS, Conditions, Vague, is_exact
from porter.analysis.data_flow import MUTATORS, DataFlow
from porter.analysis.scopes import COMPREHENSIONS, Path, at_import, called, dotted, enclosing
from porter.rewrite.hidden_code import blocks
from porter.rewrite.hidden_code.branches import Branches
from porter.rewrite.hidden_code.decisions import (
    ASSERTED,
    CALLED,
    COLLECTED,
    EXPORTED,
    GENERATED,
    LOOPED,
    Consequences,
    Decision,
    Step,
    ValueKind,
)
from porter.syntax.nodes import Function

TEXT, ANSWER, CHOICE, ITEM = ValueKind

_MATCHING = re.compile(
    r"(?:starts|ends)with|(?:full|fn)?match|search|r?find(?:all|iter)?|count|get|filter|exists"
    r"|which|find_spec|getenv|hasattr|getattr|isdisjoint|issubset|issuperset|intersection"
    r"|contains|__contains__|eq|ne|is_?dir|is_?file|eval"
)
# Calls whose result still holds the text that they are given.
_KEEPING_TEXT = re.compile(
    r"list|tuple|(?:frozen)?set|dict|\w+Dict|defaultdict|sorted|reversed|enumerate|zip|product|map"
    r"|chain|iter|next|str|compile|escape|join|format|Path|any|all|\w*Namespace|partial|\w*copy"
    r"|split|loads|literal_eval|Counter|import_module|attrgetter|dedent|vars|dir"
)
_CONSUMING = {"list", "tuple", "set", "any", "all", "next", "sum"}
_REDUCING = {"any", "all", "sum", "min", "max", "filter", "next", "compress"}
# Keywords with which another file's function turns a check on or off.
_SWITCH = re.compile(r"(?i)(?:check|test|run|skip|only|except|include|exclude)(?:_\w+)?")
# What these modules return is data for a test to check.
_COMPUTING = {"torch", "np", "numpy", "F", "nn", "subprocess"}
_TRUE_PROPERTIES = {"total_memory", "gcnArchName"}


class Tracer:
    """Each place is visited once, so a decision is given only for the first value to reach it."""

    def __init__(self, flow: DataFlow, conditions: Conditions, *, is_helper: bool) -> None:
        self.flow, self.conditions, self.is_helper = flow, conditions, is_helper
        self.branches = Branches(flow, conditions, is_helper=is_helper)
        self._seen: set[tuple[ast.AST, ValueKind]] = set()
        self._variables: set[tuple[ast.AST | None, str, ValueKind]] = set()

    def decisions(self, path: Path, kind: ValueKind | None, *, raises: bool) -> list[Decision]:
        """`raises` says that the end of the path fails on an NPU."""
        todo = deque(self.branches.of_failure(path) if raises else ())
        if kind:
            todo.append(Step(path, kind))
        found = []
        while todo:
            item = todo.popleft()
            if isinstance(item, Decision):
                found.append(item)
            elif (key := (item.path[-1], item.kind)) not in self._seen:
                self._seen.add(key)
                todo += self._step(*item)
        return found

    def _step(self, path: Path, kind: ValueKind) -> Consequences:
        node, parent = path[-1], path[-2]
        match parent:
            case ast.Match() | ast.MatchValue():
                yield Decision(path, "which case of a `match` runs")
            case ast.Compare():
                operands = parent.left, *parent.comparators
                if kind is not TEXT or not any(map(_is_number, operands)):
                    yield Step(path[:-1], ANSWER)
            case ast.Call() if node is parent.func:
                yield from self._called(path, kind)
            case ast.Call() | ast.keyword():
                yield from self._passed(path, kind)
            case ast.IfExp() if node is parent.test and kind in (TEXT, ITEM):
                if kind is TEXT and _is_a_match(node, parent):
                    yield Step(path, CHOICE)
            case ast.Subscript() if node is parent.slice:
                if kind is not TEXT:
                    yield Step(path[:-1], CHOICE)
                elif isinstance(parent.ctx, ast.Store):  # to read a key that is missing raises
                    yield from (Step(each, TEXT) for each in self.flow.reads_of(parent, path))
            case _ if kind is TEXT:
                if _is_a_match(node, parent):
                    yield Step(path if isinstance(node, ast.Call) else path[:-1], CHOICE)
                yield from self._onward(path, TEXT)
            case _ if kind is ITEM:
                yield from self._onward(path, CHOICE if _takes_apart(parent) else ITEM)
            case _ if not self._is_same_everywhere(path):
                yield from self._varying(path, kind)

    def _varying(self, path: Path, kind: ValueKind) -> Consequences:
        """One step of an answer or a choice."""
        node, parent = path[-1], path[-2]
        match parent:
            case ast.If() | ast.While():
                yield from self.branches.of_statement(path)
            case ast.IfExp() if node is parent.test:
                yield from self.branches.of_expression(path)
            case ast.For() | ast.AsyncFor():
                yield from self.branches.of_loop(path)
            case ast.BoolOp():
                yield from self._short_circuit(path)
            case _ if isinstance(parent, COMPREHENSIONS):
                if self.branches.is_unused(path[:-1]):
                    yield Decision(path, LOOPED)
                yield Step(path[:-1], CHOICE)
            case ast.List() | ast.Tuple() | ast.Set() | ast.Dict():
                is_spread = isinstance(node, ast.Starred) or None in getattr(parent, "keys", ())
                yield Step(path[:-1], CHOICE if is_spread else ITEM)
            case ast.ClassDef() | ast.FunctionDef() if _is_in_heading(node, parent):
                if kind is CHOICE and not skips.is_mark(node):
                    yield Decision(path, f"how {parent.name} is defined")
            case ast.stmt() if _sets_a_test_switch(parent):
                yield Decision(path, COLLECTED)
            case ast.Assign(targets=[ast.Subscript()]):
                yield from self._onward(path, ITEM)
            case ast.Attribute() if parent.attr in _TRUE_PROPERTIES:
                pass
            case _:
                is_global = isinstance(parent, ast.Assign) and next(enclosing(path)) is path[0]
                if isinstance(parent, ast.Return):
                    yield from self.branches.of_result(path)
                elif self.is_helper and is_global:
                    yield Decision(path, EXPORTED)
                yield from self._onward(path, kind)

    def _onward(self, path: Path, kind: ValueKind) -> Consequences:
        match path[-2]:
            case ast.Assign(targets=[ast.Name(id=name)]):  # a variable may be set many times
                variable = self.conditions.scopes.binder(name, path), name, kind
                if variable in self._variables:
                    return
                self._variables.add(variable)
        yield from (Step(place, kind) for place in self.flow.onward(path))

    def _is_known(self, path: Path) -> bool:
        return self.conditions.value(path[-1], path) in (Vague.ABSENT, True, False)

    def _is_same_everywhere(self, path: Path) -> bool:
        if not isinstance(path[-1], ast.Compare | ast.BoolOp):
            return False
        value = self.conditions.value(path[-1], path)
        is_known = is_exact(value) or value is Vague.ABSENT
        return is_known and all(self.conditions.value(path[-1], path, gpu) == value for gpu in GPUS)

    def _short_circuit(self, path: Path) -> Consequences:
        node, parent, owner = path[-1], path[-2], path[-3]
        later = parent.values[parent.values.index(node) + 1 :]
        if any(map(blocks.has_call, later)) and self.branches.is_unused(path[:-1]):
            yield Decision(path, CALLED)
        if isinstance(owner, ast.Assert) and _may_be_cut_short(parent):
            yield Decision(path, ASSERTED)
        is_condition = isinstance(parent.values[-1], ast.Compare | ast.UnaryOp | ast.Call)
        yield Step(path[:-1], ANSWER if is_condition else CHOICE)

    def _called(self, path: Path, kind: ValueKind) -> Consequences:
        """The value is called, or a method of it is."""
        name, is_method = called(path[-1]), isinstance(path[-1], ast.Attribute)
        if kind is CHOICE and not is_method and isinstance(path[-3], ast.Expr):
            yield Decision(path, "which function is called")
        is_match = kind is TEXT and _MATCHING.fullmatch(name)
        is_item = kind is ITEM and name in ("get", "pop")
        yield Step(path[:-1], CHOICE if is_match or is_item else kind)

    def _passed(self, path: Path, kind: ValueKind) -> Consequences:
        """The value is an argument."""
        is_keyword = isinstance(path[-2], ast.keyword)
        keyword, at_call = (path[-2].arg or "", path[:-2]) if is_keyword else ("", path[:-1])
        call, name = at_call[-1], called(at_call[-1])
        if not isinstance(call, ast.Call) or self.flow.callee(at_call):
            yield from self._onward(path, kind)
        elif kind is TEXT:
            yield from self._passed_text(path, at_call, keyword)
        elif name.startswith("assert"):
            if name in ("assertTrue", "assertFalse") and _may_be_cut_short(path[-1]):
                yield Decision(path, ASSERTED)
        elif not (skips.is_mark(call) or blocks.QUIET.fullmatch(name)):
            yield from self._passed_value(path, at_call, keyword, kind)

    def _passed_text(self, path: Path, at_call: Path, keyword: str) -> Consequences:
        call, name = at_call[-1], called(at_call[-1])
        if _MATCHING.fullmatch(name):
            yield Step(at_call, CHOICE)
        elif keyword in ("only_for", "except_for"):
            yield Decision(path, GENERATED)
        elif _KEEPING_TEXT.fullmatch(name) or name in (*MUTATORS, "parametrize"):
            yield from self._onward(path, TEXT)
        elif _is_a_match(call, at_call[-2]) or _takes_a_device(call):
            yield Step(at_call, CHOICE)

    def _passed_value(
        self, path: Path, at_call: Path, keyword: str, kind: ValueKind
    ) -> Consequences:
        call, name = at_call[-1], called(at_call[-1])
        if name in ("append", "add", "insert"):
            yield from self._onward(path, ITEM)
        elif kind is ITEM and name == "parametrize":
            parameters = (place for place in self.flow.onward(path) if place[-1] is not call)
            yield from (Step(place, CHOICE) for place in parameters)
        elif kind is ITEM and name not in _REDUCING and not _SWITCH.fullmatch(keyword):
            yield from self._onward(path, ITEM)
        elif what := _decided_by_argument(at_call, path[-1], keyword):
            yield Decision(path, what)
        elif dotted(call.func)[0] not in _COMPUTING:
            is_flag = isinstance(path[-1], ast.Compare) or self._is_known(path)
            is_switch = is_flag and kind is ANSWER and path[-2] is call and name not in MUTATORS
            if isinstance(at_call[-2], ast.Expr) and (is_switch or name in _CONSUMING):
                yield Decision(path, f"what `{name}` does")
            yield from self._onward(path, CHOICE)


def _decided_by_argument(path: Path, argument: ast.AST, keyword: str) -> str:
    """What an argument decides, for the call to another file's function that ends the path."""
    call, owner = path[-1], path[-2]
    if call in getattr(owner, "decorator_list", ()):
        return f"which variants of {owner.name} are generated"
    if isinstance(owner, ast.Expr) and called(call) not in (*MUTATORS, "setup"):
        if at_import(path) and "test" in ast.unparse(call).lower():
            return GENERATED
        if called(call) in ("setattr", "delattr") and len(call.args) > 1:
            member = call.args[1].value if isinstance(call.args[1], ast.Constant) else ""
            is_test = str(member).startswith(("test", "__test__"))
            if is_test or (isinstance(argument, ast.IfExp) and "Test" in called(call.args[0])):
                return COLLECTED
    return f"the argument `{keyword}`" if _SWITCH.fullmatch(keyword) else ""


def _is_a_match(node: ast.AST, parent: Any) -> bool:
    """Whether text is looked up by a device, or a function that got it gives a condition."""
    if isinstance(parent, ast.Subscript):
        return not isinstance(parent.slice, ast.Constant) and bool(
            guards.DEVICE_VARIABLE.search(ast.unparse(parent.slice))
        )
    is_condition = isinstance(parent, ast.If | ast.While | ast.UnaryOp | ast.BoolOp)
    return isinstance(node, ast.Call) and (is_condition or node is getattr(parent, "test", None))


def _takes_a_device(call: ast.Call) -> bool:
    """Whether a function that gets text may compare it with a device."""
    if dotted(call.func)[0] in _COMPUTING or called(call).startswith("assert"):
        return False
    return any(guards.DEVICE_VARIABLE.search(called(each)) for each in call.args)


def _is_in_heading(node: ast.AST, definition: Any) -> bool:
    """Whether a node is a decorator or a base class, and not the default of a parameter."""
    return not isinstance(definition, Function) or node in definition.decorator_list


def _sets_a_test_switch(statement: ast.stmt) -> bool:
    is_assignment = isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign)
    return is_assignment and any(map(blocks.is_test_switch, blocks.changed_targets([statement])))


def _takes_apart(node: ast.AST) -> bool:
    is_unpacking = isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Tuple)
    return is_unpacking or isinstance(node, (ast.Subscript, ast.For, *COMPREHENSIONS))


def _is_number(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and not isinstance(node.value, str | bytes)


def _may_be_cut_short(node: ast.AST) -> bool:
    is_either = isinstance(node, ast.BoolOp) and isinstance(node.op, ast.Or)
    return is_either or isinstance(node, ast.IfExp)
