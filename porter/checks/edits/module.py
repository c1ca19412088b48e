"""One version of a file, as its functions and classes. Each is read when it is first needed."""

import ast
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

from porter.analysis.call_graph import CallGraph
from porter.analysis.conditions import Conditions
from porter.analysis.lazy_source import LazySource
from porter.analysis.scopes import called, dotted
from porter.checks.edits import vocabulary
from porter.checks.edits.bindings import NameBinding, bindings_in
from porter.checks.edits.spelling import plain_name, variables
from porter.syntax.nodes import Definition, Function
from porter.syntax.outline import Scope
from porter.syntax.test_ids import leaf, parent

Siblings = Callable[[str], "Module | None"]


class CodeUnit:
    """The module, a class, or a function with everything inside it."""

    def __init__(self, module: "Module", scope: Scope) -> None:
        self.module, self.scope = module, scope
        self.name = scope.name.partition("#")[0]
        self.title = self.name or "the module"

    @cached_property
    def node(self) -> Any:
        node = self.module.source.node(self.scope)
        return node if self.scope.is_class else self.module.parsed(node)

    @cached_property
    def nodes(self) -> list[ast.AST]:
        """Its own nodes. Of a definition in a class or in the module, only the top one."""
        found = list(ast.iter_child_nodes(self.node))
        for node in found:
            if not (self.scope.is_class and isinstance(node, Definition)):
                found += ast.iter_child_nodes(node)
        return found

    @cached_property
    def names(self) -> set[str]:
        """Every plain name that it uses, in the spelling of `variables`."""
        names = {getattr(node, "id", None) or getattr(node, "arg", None) for node in self.nodes}
        return {plain_name(name) for name in names if name}

    @cached_property
    def bindings(self) -> list[NameBinding]:
        found = bindings_in(self.nodes)
        # The default of a lambda's parameter is not a name of the module.
        return [b for b in found if not (self.scope.is_class and isinstance(b.node, ast.keyword))]

    @cached_property
    def values(self) -> dict[str, list[NameBinding]]:
        """The bindings of each plain name, in order."""
        values = defaultdict(list)
        for binding in self.bindings:
            if binding.is_local:
                values[binding.name].append(binding)
        return dict(values)

    @cached_property
    def stores(self) -> dict[str, list[NameBinding]]:
        """The same, with those of each name's `.data`."""
        stores = defaultdict(list)
        for binding in self.bindings:
            if binding.is_local or binding.name == "data":
                stores[binding.owner or binding.name].append(binding)
        return dict(stores)

    @cached_property
    def inputs(self) -> dict[str, frozenset[str]]:
        """For each variable, those that its values are made from."""
        inputs: dict[str, frozenset[str]] = defaultdict(frozenset)
        for binding in self.bindings:
            if binding.value:
                inputs[plain_name(binding.name)] |= variables(binding.value)
        return dict(inputs)

    @cached_property
    def results(self) -> set[str]:
        """The variables that a call computes, unlike constants and the variables of loops."""
        values = ((each.name, ast.walk(each.value)) for each in self.bindings if each.value)
        return {plain_name(name) for name, nodes in values if ast.Call in map(type, nodes)}

    @cached_property
    def in_test_class(self) -> bool:
        """Whether this is a class that has tests or is made for them, or a method of one."""
        name = self.scope.name if self.scope.is_class else parent(self.scope.name)
        if not (owner := self.module.graph.by_key.get(name)):
            return False
        is_named = "Test" in owner.name or "Mixin" in owner.name
        return is_named or owner in self.module.graph.test_classes

    def helpers(self, node: ast.expr) -> list["CodeUnit"]:
        """The functions of this file that `f`, `self.f` or `Class.f` may stand for here."""
        graph = self.module.graph
        meant = graph.maybe_meant(node, graph.by_key.get(self.scope.name))
        return [self.module.units[each.key] for each in meant if each.is_function]

    @cached_property
    def asserts(self) -> bool:
        """Whether a function asserts or adds tests, itself or through others."""
        graph = self.module.graph
        reached = graph.reached([graph.by_key[self.scope.name]], lambda unit: unit.is_function)
        return any(_asserts(node) for each in reached for node in self.module.units[each.key].nodes)

    def value_of(self, node: ast.expr) -> ast.expr:
        """What a name was last set to, or else the expression itself."""
        name = getattr(node, "id", "")
        bindings = self.values.get(name) or self.module.top.values.get(name)
        return (bindings[-1].value or node) if bindings and bindings[-1].how == "set" else node

    def definition(self, name: str) -> Any:
        """The function or class that a plain name stands for here, if the file defines it."""
        for unit in self, self.module.top:
            if bindings := unit.values.get(name):
                return (
                    self.module.parsed(bindings[-1].node) if bindings[-1].how == "define" else None
                )
        return None

    def origin(self, node: ast.expr) -> str:
        """The full name of what is called or named, if it is imported."""
        root, *rest = dotted(node.func if isinstance(node, ast.Call) else node)
        for unit in self, self.module.top:
            if bindings := unit.values.get(root):
                return bindings[-1].origin and ".".join([bindings[-1].origin, *rest])
        return ""


class Module:
    """`sibling` gives the module of another test file by its dotted name, if there is one."""

    def __init__(self, source: LazySource, sibling: Siblings = lambda _: None) -> None:
        self.sibling = sibling
        self.source, self.outline = source, source.outline
        self.units = {name: CodeUnit(self, scope) for name, scope in self.outline.scopes.items()}
        self.top = self.units[""]
        self.conditions = Conditions(source)

    @cached_property
    def functions(self) -> dict[str, list[CodeUnit]]:
        """The functions and methods, by their own names."""
        functions = defaultdict(list)
        for name, unit in self.units.items():
            if not unit.scope.is_class:
                functions[leaf(name)].append(unit)
        return dict(functions)

    @cached_property
    def graph(self) -> CallGraph:
        return CallGraph(self.source, self.conditions.scopes)

    def parsed(self, definition: Any) -> Any:
        """A function with its body, or a class with the bodies of its methods."""
        for node in definition.body if isinstance(definition, ast.ClassDef) else [definition]:
            if isinstance(node, Function):
                self.source.parse_body(node)
        return definition

    def mentioning(self, names: set[str]) -> Iterator[CodeUnit]:
        """The units whose own lines may use one of these names."""
        code, owners = self.source.code, set()
        for name in map(str.encode, names):
            at = code.find(name)
            while at >= 0:
                owners.add(self.outline.owners[self.source.line(at) - 1])
                at = code.find(name, at + len(name))
        return (unit for name, unit in self.units.items() if name in owners)


def is_test_code(origin: str) -> bool:
    """Whether an imported name comes from the test harness or from another test file."""
    package = origin.partition(".")[0]
    if package in vocabulary.FRAMEWORKS or package in ("numpy", "scipy"):
        return origin.startswith("torch.testing.")
    return bool(origin) and package not in sys.stdlib_module_names


def parameters(function: Function | ast.Lambda) -> list[str]:
    arguments = function.args
    return [each.arg for each in (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs)]


def _asserts(node: ast.AST) -> bool:
    if isinstance(node, ast.Raise):
        return node.exc is not None and called(node.exc) == "AssertionError"
    if isinstance(node, ast.Call):
        name = called(node)
        return name == "setattr" or bool(
            vocabulary.ASSERTS.fullmatch(name) or vocabulary.REGISTERS.fullmatch(name)
        )
    return isinstance(node, ast.Assert)
