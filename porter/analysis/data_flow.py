"""Where a value goes in one file: through expressions, variables, attributes, calls and returns.

The order of statements is ignored, and so is the object that an attribute belongs to, so a value
may go to fewer places.
"""

import ast
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from porter.analysis.call_graph import CallGraph
from porter.analysis.guards import NVIDIA
from porter.analysis.mentions import mentions, word_spans, words_with
from porter.analysis.scopes import (
    COMPREHENSIONS,
    Path,
    called,
    dotted,
    enclosing,
    is_lookup,
    looked_up,
)
from porter.cuda_words import STEMS
from porter.syntax.nodes import Function, defaults

# Methods that change the container that they are called on.
MUTATORS = {"append", "extend", "insert", "add", "update", "setdefault"}
MUTATORS |= {"remove", "discard", "pop", "clear"}
_STEMS = [stem.encode() for stem in (*STEMS, *NVIDIA)]
_ASSIGNED = re.compile(rb" *(?:: *[\w.\[\]]+ *)?=(?!=)")


class DataFlow:
    def __init__(self, graph: CallGraph) -> None:
        self.graph, self.source, self.scopes = graph, graph.source, graph.scopes
        self._reads: dict[tuple[ast.AST | None, str], list[Path]] = {}

    @cached_property
    def own_members(self) -> set[str]:
        """The names with `cuda` and the like in them that the file defines or assigns."""
        code = self.source.code
        return {
            code[start:end].decode()
            for start, end in words_with(_STEMS, code.lower())
            if code.endswith(b"def ", 0, start) or _ASSIGNED.match(code, end)
        }

    @cached_property
    def _methods(self) -> dict[str, Any]:
        """The methods that another object's call may mean. A string or a tensor has the others."""
        methods = (unit for unit in self.graph.units if unit.owner and unit.is_function)
        common = {*dir(str), "get", "forward"}
        return {unit.name: unit.node for unit in methods if unit.name not in common}

    def onward(self, path: Path) -> Iterator[Path]:
        """The places that the value at the end of the path goes to next."""
        node, parent = path[-1], path[-2]
        match parent:
            case ast.Assign():
                for target in parent.targets:
                    yield from self.reads_of(target, path)
            case ast.AnnAssign() | ast.AugAssign() | ast.For() | ast.AsyncFor():
                yield from self.reads_of(parent.target, path)
            case ast.NamedExpr():
                yield from self.reads_of(parent.target, path)
                yield path[:-1]
            case ast.With() | ast.AsyncWith():
                for item in parent.items:
                    if item.context_expr is node:
                        yield from self.reads_of(item.optional_vars, path)
            case ast.Return() | ast.Yield() | ast.YieldFrom():
                yield from self.results(path)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.Lambda():
                for parameter, value in defaults(parent.args):
                    if value is node:
                        yield from self._reads_in(parent, parameter.arg)
                if node is parent.body:
                    yield path[:-1]
            case ast.Call() if node is not parent.func:
                yield from self._from_argument(node, path[:-1])
            case ast.keyword() if isinstance(path[-3], ast.Call):
                yield from self._from_argument(parent, path[:-2])
            case ast.expr():
                for loop in parent.generators if isinstance(parent, COMPREHENSIONS) else ():
                    if node is loop.iter:
                        yield from self.reads_of(loop.target, path)
                yield path[:-1]

    def reads_of(self, target: ast.AST | None, path: Path) -> Iterator[Path]:
        """The places that read what an assignment at the end of the path stores in `target`."""
        match target:
            case ast.Name():
                yield from self.reads_of_name(target.id, path)
            case ast.Attribute():
                yield from self._reads_in(None, target.attr)
            case ast.Subscript() | ast.Starred():
                yield from self.reads_of(target.value, path)
            case ast.Tuple() | ast.List():
                for element in target.elts:
                    yield from self.reads_of(element, path)

    def reads_of_name(self, name: str, path: Path) -> Iterator[Path]:
        scope = self.scopes.binder(name, path) or path[0]
        yield from self._reads_in(scope, name)
        if isinstance(scope, ast.ClassDef):
            yield from self._reads_in(None, name)

    def results(self, path: Path) -> Iterator[Path]:
        """The places that get the result of the function that the path ends in."""
        function = next(enclosing(path))
        if isinstance(function, Function):
            for read in self.reads_of_name(function.name, path[: path.index(function) + 1]):
                yield read[:-1] if getattr(read[-2], "func", None) is read[-1] else read

    def callee(self, path: Path) -> Any:
        """The function of this file that the call at the end of the path runs, or None."""
        *owner, name = dotted(path[-1].func)
        if owner in (["self"], ["cls"]):
            caller = self.graph.at(self.source.start(path[-1]))
            units = self.graph.meant(path[-1].func, caller)
            return units[0].node if units and units[0].is_function else None
        if owner and not self.scopes.origin(owner[0], path) and name not in MUTATORS:
            return self._methods.get(name)
        scope = None if owner else self.scopes.binder(name, path)
        bound = (each.statement for each in self.scopes.table(scope)[name]) if scope else ()
        return next((each for each in bound if isinstance(each, Function)), None)

    def _from_argument(self, argument: Any, path: Path) -> Iterator[Path]:
        call = path[-1]
        if (function := self.callee(path)) is not None:
            for parameter in _parameters(function, call, argument):
                yield from self._reads_in(function, parameter)
            return
        if called(call) == "parametrize" and isinstance(path[-2], Function) and call.args:
            for parameter in re.findall(r"\w+", str(getattr(call.args[0], "value", ""))):
                yield from self._reads_in(path[-2], parameter)
        elif called(call) == "setattr" and is_lookup(call):
            yield from self._reads_in(None, str(call.args[1].value))
        elif called(call) in MUTATORS and isinstance(call.func, ast.Attribute):
            yield from self.reads_of(call.func.value, path)
        yield path

    def _reads_in(self, scope: Any, name: str) -> list[Path]:
        """The reads of a scope's variable. With no scope, those of any attribute by that name."""
        if (scope, name) not in self._reads:
            whole_file = scope is None or isinstance(scope, ast.Module)
            span = (0, len(self.source.data)) if whole_file else self.source.span(scope)
            found = mentions(self.source, word_spans(name.encode(), self.source.data, *span))
            paths = (self._as_read(mention.path, scope, name) for mention in found)
            self._reads[scope, name] = [path for path in paths if path]
        return self._reads[scope, name]

    def _as_read(self, path: Path, scope: Any, name: str) -> Path:
        node = path[-1]
        if scope is None and looked_up(path):
            return path[:-1]
        if not isinstance(getattr(node, "ctx", None), ast.Load) or called(node) != name:
            return []
        if isinstance(node, ast.Attribute):
            return path if scope is None else []
        return path if (self.scopes.binder(name, path) or path[0]) is scope else []


def _parameters(function: Any, call: ast.Call, argument: ast.AST) -> list[str]:
    """The parameters that may get an argument."""
    arguments = function.args
    positional = [each.arg for each in (*arguments.posonlyargs, *arguments.args)]
    if isinstance(call.func, ast.Attribute) and positional[:1] in (["self"], ["cls"]):
        del positional[0]
    named = [*positional, *(each.arg for each in arguments.kwonlyargs)]
    rest = [each.arg for each in (arguments.vararg, arguments.kwarg) if each]
    if isinstance(argument, ast.keyword):
        if argument.arg:
            return [argument.arg] if argument.arg in named else rest
    elif ast.Starred not in map(type, call.args):
        return positional[call.args.index(argument) :][:1] or rest  # type: ignore[arg-type]
    return named + rest
