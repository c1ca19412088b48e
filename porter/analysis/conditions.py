"""Evaluates a file's conditions for an NPU or for a GPU, as far as that needs no running."""

import ast
import operator
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from enum import Enum
from itertools import islice, pairwise
from typing import Any, NamedTuple

from porter.analysis import guards, skips
from porter.analysis.scopes import Scopes, called, dotted
from porter.cuda_words import respell
from porter.syntax.source import Source


class Vague(Enum):
    """A value that is not known exactly."""

    UNKNOWN = "anything"
    ABSENT = "False, 0 or None: the answer about a feature that is not there"
    PRESENT = "something true: the answer about a feature that is there"
    FOREIGN = "CUDA's name, which nothing on an NPU matches"


class Properties(NamedTuple):
    major: int
    minor: int


class MachineAnswers(NamedTuple):
    """What a machine answers. `guards.STAND_INS` names its members."""

    capability: tuple[int, int]
    version: str
    nccl_version: tuple[int, int, int]
    feature: Vague

    @property
    def properties(self) -> Properties:
        return Properties(*self.capability)

    @property
    def version_tuple(self) -> tuple[int, ...]:
        return tuple(map(int, self.version.split(".")))


NPU = MachineAnswers((8, 0), "12.0", (2, 10, 3), Vague.ABSENT)  # as npu_support answers
GPUS = (
    MachineAnswers((8, 0), "12.0", (2, 10, 3), Vague.UNKNOWN),
    MachineAnswers((8, 6), "12.4", (2, 21, 5), Vague.PRESENT),
    MachineAnswers((8, 9), "12.6", (2, 26, 2), Vague.PRESENT),
    MachineAnswers((9, 0), "12.8", (2, 27, 3), Vague.PRESENT),
    MachineAnswers((10, 0), "12.9", (2, 27, 5), Vague.PRESENT),
    MachineAnswers((12, 0), "13.0", (2, 28, 9), Vague.PRESENT),
    MachineAnswers((99, 0), "99.0", (99, 0, 0), Vague.PRESENT),
)

# True on every machine, in the spelling before porting and after.
_ALWAYS = {*guards.TWINS, *guards.TWINS.values(), *guards.ACCELERATOR_CALLS, *guards.BUILD_FLAGS}
_ALWAYS |= {*map(respell, guards.ACCELERATOR_CALLS), *guards.NPU_PROBES}
_ALWAYS -= guards.VALUES | guards.NOT_ON_EVERY_NPU
_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Is: operator.is_, ast.IsNot: operator.is_not,
    ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge,
    ast.In: lambda item, items: item in items, ast.NotIn: lambda item, items: item not in items,
}  # fmt: skip
_NEGATED = (ast.NotEq, ast.IsNot, ast.NotIn)
_CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "int": int,
    "float": float,
    "tuple": tuple,
    "list": tuple,
}
_MATCHING = re.compile(r"(?:starts|ends)with|(?:full)?match|search")
_MOST_FLAGS = 4  # that are followed from one to the next


class Conditions:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.scopes = Scopes()
        self.ported: set[ast.AST] = set()  # names that the rules have rewritten
        self.unported: dict[ast.AST, Vague] = {}  # CUDA references, with their value on an NPU

    def truth(
        self, node: ast.AST, path: Sequence[Any] = (), machine: MachineAnswers = NPU
    ) -> bool | None:
        """None if it depends on more than the machine. `path` leads to the node or near it."""
        return _as_bool(self.value(node, path, machine))

    def value(self, node: ast.AST, path: Sequence[Any] = (), machine: MachineAnswers = NPU) -> Any:
        """A constant, a tuple of them, or a `Vague`."""
        return _Evaluation(self, path or [self.source.tree, ast.Pass()], machine, 0).value(node)

    def is_dead(self, path: Sequence[Any]) -> bool:
        """Whether the end of the path lies in a branch that an NPU does not take."""
        for depth, (node, child) in enumerate(pairwise(path), 2):
            if isinstance(node, ast.If | ast.IfExp) and child is not node.test:
                in_body = child is node.body or (isinstance(node, ast.If) and child in node.body)
                if self.truth(node.test, path[:depth]) is (not in_body):
                    return True
            elif isinstance(node, ast.BoolOp):
                before = node.values[: node.values.index(child)]
                decisive = isinstance(node.op, ast.Or)
                if any(self.truth(value, path[:depth]) is decisive for value in before):
                    return True
        return False

    def skips(self, decorator: ast.AST) -> bool:
        """Whether a decorator is sure to skip on an NPU."""
        name = called(decorator)
        if (condition := skips.condition(decorator)) is not None:
            return self.truth(condition) is True
        requires_cuda = name.startswith("requires_") and name in guards.FEATURES
        return requires_cuda or name in skips.ALWAYS


class _Evaluation(NamedTuple):
    conditions: Conditions
    path: Sequence[Any]
    machine: MachineAnswers
    flags_followed: int

    def value(self, node: Any) -> Any:
        if on_npu := self.conditions.unported.get(node):
            if self.machine is NPU:
                return on_npu
            return self.machine.feature if on_npu is Vague.ABSENT else Vague.UNKNOWN
        match node:
            case ast.Constant():
                return node.value
            case ast.Dict(keys=[]):
                return ()
            case ast.UnaryOp(op=ast.USub()):
                return _applied(operator.neg, self.value(node.operand))
            case ast.Tuple() | ast.List() | ast.Set() if ast.Starred not in map(type, node.elts):
                return tuple(map(self.value, node.elts))
            case ast.UnaryOp(op=ast.Not()):
                truth = _as_bool(self.value(node.operand))
                return Vague.UNKNOWN if truth is None else not truth
            case ast.BoolOp():
                return self._either_or_both(node)
            case ast.Compare():
                return self._compared(node)
            case ast.Subscript(slice=ast.Constant(value=index)):
                return _applied(operator.getitem, self.value(node.value), index)
            case ast.Subscript(slice=ast.Slice(lower=None, upper=ast.Constant(value=end))):
                return _applied(lambda whole: whole[:end], self.value(node.value))
            case ast.ListComp() | ast.GeneratorExp() if called(node.elt) == "int":
                return _applied(_integers, self.value(node.generators[0].iter))
            case ast.Call(func=ast.Name(id="map"), args=[ast.Name(id="int"), parts]):
                return _applied(_integers, self.value(parts))
            case ast.Call():
                return self._call(node)
            case ast.Attribute(attr="major" | "minor"):
                return getattr(self.value(node.value), node.attr, Vague.UNKNOWN)
            case ast.Name() | ast.Attribute():
                return self._named(node)
        return Vague.UNKNOWN

    def _either_or_both(self, node: ast.BoolOp) -> Any:
        decisive = isinstance(node.op, ast.Or)
        values = [self.value(each) for each in node.values]
        truths = [*map(_as_bool, values)]
        if None not in truths:
            return values[truths.index(decisive) if decisive in truths else -1]
        if decisive in truths:
            return Vague.PRESENT if decisive else Vague.ABSENT
        return Vague.UNKNOWN

    def _compared(self, node: ast.Compare) -> Any:
        if getattr(node.comparators[0], "value", None) in guards.OTHER_DEVICES:
            names_device = called(node.left) in ("GPU_TYPE", "NPU_TYPE", "device_type")
            if names_device and isinstance(node.ops[0], ast.Eq | ast.NotEq):
                return isinstance(node.ops[0], ast.NotEq)
        values = map(self.value, [node.left, *node.comparators])
        links = zip(node.ops, pairwise(values), strict=True)
        results = {_comparison(sign, left, right) for sign, (left, right) in links}
        return False if False in results else Vague.UNKNOWN if Vague.UNKNOWN in results else True

    def _call(self, node: ast.Call) -> Any:
        name = called(node)
        if name in ("bool", *_CONVERSIONS, "split") and len(node.args) == 1:
            argument = self.value(node.args[0])
            if name == "bool":
                return Vague.UNKNOWN if _as_bool(argument) is None else _as_bool(argument)
            if isinstance(node.func, ast.Attribute):
                return _applied(str.split, self.value(node.func.value), argument)
            return _applied(_CONVERSIONS.get(name, tuple), argument)
        if name == "hasattr" and ast.unparse(node) == "hasattr(torch, 'npu')":
            return True
        if _MATCHING.fullmatch(name) and Vague.FOREIGN in map(self.value, node.args[:1]):
            return Vague.ABSENT
        return self._named(node.func) if name else Vague.UNKNOWN

    def _named(self, node: ast.AST) -> Any:
        parts = dotted(node)
        spellings = {parts[-1], ".".join(parts[-2:]), ".".join(parts)}
        if stand_ins := spellings & guards.STAND_INS.keys():
            return getattr(self.machine, guards.STAND_INS[min(stand_ins)])
        is_ported = node in self.conditions.ported
        by_name = Vague.PRESENT if spellings & _ALWAYS else Vague.UNKNOWN
        if not spellings.isdisjoint(guards.FEATURES):
            by_name = Vague.PRESENT if is_ported else self.machine.feature
        elif not spellings.isdisjoint(guards.ELSEWHERE):
            by_name = Vague.ABSENT
        if isinstance(node, ast.Name) and not is_ported and self._is_set_here(node):
            return self._flag(node, by_name)
        return by_name

    def _is_set_here(self, node: ast.Name) -> bool:
        """Whether the file gives a name its own value, which counts, whatever the name says."""
        scopes = self.conditions.scopes
        scope = scopes.binder(node.id, self.path)
        bindings = scopes.table(scope)[node.id] if scope else ()
        # In `X = X and y`, the right side is the X that was imported.
        return any(not (each.imported or each.statement in self.path) for each in bindings)

    def _flag(self, node: ast.Name, by_name: Vague) -> Any:
        """The value of a variable that is set only once."""
        scopes = self.conditions.scopes
        scope = scopes.binder(node.id, self.path)
        if self.flags_followed == _MOST_FLAGS:
            return Vague.UNKNOWN
        bindings = scopes.table(scope)[node.id]
        own = [*islice((each.statement for each in bindings if not each.imported), 2)]
        statement = own[0] if len(own) == 1 else None
        if not isinstance(statement, ast.Assign | ast.AnnAssign):
            return Vague.UNKNOWN
        # Other code may change a list, and may set a global or nonlocal variable again.
        if isinstance(statement.value, ast.List | ast.Set | ast.Dict | ast.Constant):
            if getattr(statement.value, "value", None) is True and by_name is Vague.PRESENT:
                return by_name
            return self.conditions.unported.get(statement.value, Vague.UNKNOWN)
        path = [*self.path[: self.path.index(scope) + 1], statement]
        inner = self._replace(path=path, flags_followed=self.flags_followed + 1)
        value = inner.value(statement.value)
        target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
        if isinstance(target, ast.Name):
            return value
        names = [getattr(each, "id", "") for each in getattr(target, "elts", ())]
        if node.id in names and isinstance(value, tuple) and len(value) == len(names):
            return value[names.index(node.id)]
        return Vague.UNKNOWN


def _integers(parts: Sequence[str]) -> tuple[int, ...]:
    return tuple(map(int, parts))


def _as_bool(value: Any) -> bool | None:
    if value is Vague.UNKNOWN:
        return None
    return value is not Vague.ABSENT and bool(value)


def is_exact(value: Any) -> bool:
    return all(map(is_exact, value)) if isinstance(value, tuple) else not isinstance(value, Vague)


def _applied(function: Callable[..., Any], *arguments: Any) -> Any:
    if is_exact(arguments):
        with suppress(TypeError, ValueError, LookupError, OverflowError):
            result = function(*arguments)
            return tuple(result) if isinstance(result, list) else result
    return Vague.UNKNOWN


def _comparison(sign: ast.cmpop, left: Any, right: Any) -> Any:
    is_negated = isinstance(sign, _NEGATED)
    is_order = isinstance(sign, ast.Lt | ast.LtE | ast.Gt | ast.GtE)
    if not is_order and (Vague.FOREIGN in (left, right) or right == (Vague.FOREIGN,)):
        return is_negated is not (left == right)
    if left in (Vague.ABSENT, Vague.PRESENT) and not isinstance(sign, ast.In | ast.NotIn):
        if not is_order and (right is None or isinstance(right, bool)):
            return ((left is Vague.PRESENT) is bool(right)) is not is_negated
        if left is Vague.ABSENT and is_exact(right):
            return _applied(_OPERATORS[type(sign)], type(right)(), right)  # as 0, "" or ()
    return _applied(_OPERATORS[type(sign)], left, right)
