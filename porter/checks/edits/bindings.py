"""Finds every way in which code gives a name a value, changes the value or takes it away."""

import ast
from collections.abc import Iterable, Iterator
from typing import Any, Literal

from msgspec import Struct

from porter.analysis.scopes import called, imported
from porter.checks.edits.spelling import keyword, literal, plain
from porter.syntax.nodes import Definition, defaults

UNKNOWN = "?"  # stands for a name that is computed
How = Literal["set", "define", "import", "delete", "grow", "shrink"]

_GROWS = {"append", "extend", "add", "insert", "update", "setdefault"}
_SHRINKS = {"remove", "pop", "clear", "discard", "popitem", "difference_update"}
_NAMESPACES = {"globals", "locals", "vars", "__dict__", "environ"}


class NameBinding(Struct, frozen=True):
    name: str  # the last part of `a.b.c`
    how: How
    node: Any  # the code to show
    value: ast.expr | None = None
    is_local: bool = False  # a plain name, and not an attribute or a key
    origin: str = ""  # of an import
    owner: str = ""  # `a.b` of `a.b.c`

    @property
    def key(self) -> tuple[str, str, str]:
        return self.name, self.how, plain(self.value) if self.value else self.origin


def bindings_in(nodes: Iterable[ast.AST]) -> list[NameBinding]:
    found = [binding for node in nodes for binding in _bindings(node)]
    return sorted(found, key=lambda binding: binding.node.lineno)


def _bindings(node: ast.AST) -> Iterator[NameBinding]:
    match node:
        case ast.Assign(targets, value):
            for target in targets:
                yield from _stored(target, "set", node, value)
        case ast.AnnAssign(target, _, ast.expr() as value) | ast.NamedExpr(target, value):
            yield from _stored(target, "set", node, value)
        case ast.AugAssign(target, ast.Add() | ast.BitOr(), value):
            yield from _stored(target, "grow", node, value)
        case ast.AugAssign(target, _, value):
            yield from _stored(target, "shrink", node, value)
        case ast.Delete(targets):
            for target in targets:
                yield from _stored(target, "delete", node, None)
        case ast.Import() | ast.ImportFrom():
            for name, origin in imported(node):
                yield NameBinding(name, "import", node, None, True, origin.lstrip("."))
        case ast.arguments():
            for argument, default in defaults(node):
                shown = ast.copy_location(ast.keyword(argument.arg, default), argument)
                yield NameBinding(argument.arg, "set", shown, default, True)
        case ast.Call():
            yield from _by_call(node)
        case _ if isinstance(node, Definition):
            yield NameBinding(node.name, "define", node, None, True)


def _stored(
    target: ast.expr, how: How, node: ast.AST, value: ast.expr | None
) -> Iterator[NameBinding]:
    match target:
        case ast.Name(name):
            yield NameBinding(name, how, node, value, is_local=True)
        case ast.Attribute(owner, name):
            yield NameBinding(name, how, node, value, owner=ast.unparse(owner))
        case ast.Tuple(elements) | ast.List(elements):
            values = getattr(value, "elts", ())
            for at, element in enumerate(elements):
                own = values[at] if len(values) == len(elements) else value
                yield from _stored(element, how, node, own)
        case ast.Subscript(owner, key) if called(owner) in _NAMESPACES:
            yield NameBinding(_name_in(key), how, node, value)
        case ast.Subscript(owner, key):
            grows = how != "delete" and not isinstance(key, ast.Slice)
            yield from _stored(owner, "grow" if grows else "shrink", node, key)


def _by_call(call: ast.Call) -> Iterator[NameBinding]:
    name, arguments = called(call), call.args
    owner = call.func.value if isinstance(call.func, ast.Attribute) else None
    is_patch = owner is not None and called(owner) == "patch"
    if name in ("setattr", "delattr", "__setattr__") or (is_patch and name == "object"):
        if len(arguments) > 1:
            how: How = "delete" if name == "delattr" else "set"
            member, module = _name_in(arguments[1]), ast.unparse(arguments[0])
            yield NameBinding(member, how, call, _new_value(call, 2), owner=module)
    elif name == "patch" and arguments and isinstance(literal(arguments[0]), str):
        module, _, member = _name_in(arguments[0]).rpartition(".")
        yield NameBinding(member, "set", call, _new_value(call, 1), owner=module)
    elif is_patch and name == "multiple":
        yield from (NameBinding(k.arg or UNKNOWN, "set", call, k.value) for k in call.keywords)
    elif owner:
        yield from _by_method(call, owner)


def _new_value(call: ast.Call, position: int) -> ast.expr | None:
    return call.args[position] if len(call.args) > position else keyword(call, "new")


def _by_method(call: ast.Call, owner: ast.expr) -> Iterator[NameBinding]:
    name, arguments = called(call), call.args
    if name in _GROWS | _SHRINKS and called(owner) in _NAMESPACES:
        keys = getattr(arguments[0], "keys", arguments[:1]) if arguments else []
        names = [*map(_name_in, keys), *(each.arg or UNKNOWN for each in call.keywords)]
        for each in names or [UNKNOWN]:
            yield NameBinding(each, "set" if name in _GROWS else "delete", call, call)
    elif name in _GROWS | _SHRINKS:
        yield from _stored(owner, "grow" if name in _GROWS else "shrink", call, call)
    elif name == "copy_" and arguments:
        yield from _stored(owner, "set", call, arguments[0])


def _name_in(key: ast.expr | None) -> str:
    name = literal(key)
    return name if isinstance(name, str) else UNKNOWN
