"""The part of a file that can affect its selected tests, where only some are selected."""

import ast
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from porter.analysis.call_graph import CallGraph, Unit
from porter.analysis.lazy_source import LazySource
from porter.analysis.mentions import WORD
from porter.analysis.scopes import Import, imported
from porter.errors import PorterError
from porter.rewrite.passes.filters import named_tests
from porter.syntax.nodes import Definition, Function, blocks, statements
from porter.syntax.test_ids import first_part

# The harness calls these, whether or not the file does.
_MODULE_HOOK = re.compile(r"load_tests|pytest_\w+|__\w+__")
_METHOD_HOOK = re.compile(r"assert\w*|__\w+__|run")


class Selection(NamedTuple):
    tests: tuple[str, ...]  # `Class` or `Class::test`
    used_elsewhere: frozenset[str] = frozenset()  # the words of the code that imports the file
    lends_tests: bool = False  # that code may run any test of a class that it names


class SelectedCode:
    def __init__(self, source: LazySource, selection: Selection, also: Iterable[str] = ()) -> None:
        """`also` has the keys of units that are known to be needed."""
        self.source, self.selection, self.graph = source, selection, CallGraph(source)
        self._by_node = {unit.node: unit for unit in self.graph.by_key.values()}
        self.needed: set[Unit] = set()
        self._need([*self._chosen(), *filter(None, map(self.graph.by_key.get, also))])
        # What is needed makes more statements matter, and those name more that is needed.
        while more := self._named(self._words_outside_functions()) - self.needed:
            self._need(more)

    def affects(self, line: int) -> bool:
        """Whether what a line does, or no longer does, can change a selected test."""
        path = list(self._statements_at(line))
        if path and (self._by_node.get(path[-1]) in self.needed or _reaches_out(path)):
            return True
        return not any(map(self._is_for_others, path))

    def runs(self, line: int) -> bool:
        """Whether an error in a line can fail a selected test, if only by failing the import."""
        scope = self.source.outline.scopes[self._owner_of(line)]
        return scope.is_class or line <= scope.body or self.graph.by_key[scope.name] in self._run

    def test_at(self, line: int) -> str:
        unit = self.graph.by_key.get(self._owner_of(line))
        return unit.id if unit and unit.is_test else ""

    def words(self) -> set[str]:
        """Those that the needed code holds, with what it imports under another name."""
        words = self._words_in_use()
        nodes = (node for node in statements(self.source.tree.body) if isinstance(node, Import))
        pairs = (pair for node in nodes for pair in imported(node))
        return words | {origin.rpartition(".")[2] for name, origin in pairs if name in words}

    def _owner_of(self, line: int) -> str:
        owners = self.source.outline.owners
        return owners[line - 1] if 0 < line <= len(owners) else ""

    def _chosen(self) -> Iterator[Unit]:
        graph, (names, words, lends_tests) = self.graph, self.selection
        for name in names:
            with suppress(PorterError):  # a hand edit may have removed it
                yield from named_tests([name], graph, "")
            if unit := graph.by_key.get(first_part(name)):
                yield unit
                if unit.is_class and not unit.node.bases:  # its tests run in its subclasses
                    yield from graph.subclasses[unit]
        for unit in self._named(words):
            yield unit
            members = graph.members(unit) if unit.is_class else []
            yield from (each for each in members if lends_tests or each.name in words)
        yield from graph.around(None) if names else ()
        for unit in graph.members(None):
            is_registered = unit.node and unit.node.decorator_list and not self._is_a_test(unit)
            if _MODULE_HOOK.fullmatch(unit.name) or (is_registered and self._is_never_named(unit)):
                yield unit

    def _is_a_test(self, unit: Unit) -> bool:
        return unit.is_test or unit in self.graph.test_classes

    def _is_never_named(self, unit: Unit) -> bool:
        return not any(use.user is not unit for use in self.graph.uses_of([unit]))

    def _need(self, units: Iterable[Unit]) -> None:
        """A class of tests needs its bases and hooks, but not the helpers of its other tests."""
        graph, todo = self.graph, set(units)
        while todo := todo - self.needed:
            classes = todo & graph.test_classes
            named: set[Unit] = set()

            def is_followed(unit: Unit, named: set[Unit] = named) -> bool:
                named.add(unit)
                return unit not in graph.test_classes and unit not in self.needed

            found = graph.reached(todo - classes, is_followed)
            self.needed |= classes | found
            todo = named | {each for unit in found for each in graph.lineage(unit.owner)}
            todo.update(
                base for unit in found | classes if unit.is_class for base in graph.lineage(unit)
            )
            for owner in classes:
                todo.update(filter(self._serves_each_test, graph.members(owner)))
                todo.update(graph.around(owner))

    def _serves_each_test(self, member: Unit) -> bool:
        if member.is_test or member.is_class:
            return False
        is_hook = not member.is_function or _METHOD_HOOK.fullmatch(member.name)
        return bool(is_hook) or self._is_never_named(member)

    def _named(self, words: Iterable[str]) -> set[Unit]:
        wanted = set(words)
        units = (u for u in (*self.graph.classes, *self.graph.units) if u.owner is None)
        return {unit for unit in units if not unit.is_test and not wanted.isdisjoint(unit.names)}

    def _words(self, start: int, end: int) -> set[str]:
        return {
            word.decode(errors="replace") for word in WORD.findall(self.source.data, start, end)
        }

    def _words_outside_functions(self) -> set[str]:
        """Those of the statements that matter, in the module and in the needed classes."""
        words, todo = set(), list(self.source.tree.body)
        while todo:
            node = todo.pop()
            if isinstance(node, Function | Import) or self._is_for_others(node):
                continue
            inner = [each for block in blocks(node) for each in block]
            start, end = self.source.span(node)
            if unit := self._by_node.get(node):
                start = self.source.line_starts[self.source.outline.scopes[unit.key].start]
            if inner:
                end = self.source.line_starts[_first_line(inner[0]) - 1]
            if not _is_text(node):
                words |= {
                    w.decode(errors="replace") for w in WORD.findall(self.source.code, start, end)
                }
            todo += inner
        return words

    def _words_in_use(self) -> set[str]:
        functions = (unit for unit in self.needed if not unit.is_class)
        return self._words_outside_functions().union(
            *(self._words(u.start, u.end) for u in functions)
        )

    @cached_property
    def _run(self) -> set[Unit]:
        """What is needed, and what the decorators and classes of other tests call on import."""
        lines, outline = self.source.line_starts, self.source.outline
        words = set[str]()
        for number, owner in enumerate(outline.owners[: len(lines) - 1]):
            if (scope := outline.scopes[owner]).is_class or number < scope.line:
                words |= self._words(lines[number], lines[number + 1])
        called = (unit for unit in self._named(words) if unit.is_function)
        return self.needed | self.graph.reached(called, lambda unit: not unit.is_class)

    def _statements_at(self, line: int) -> Iterator[Any]:
        """Those that hold a line, from the outermost one down to a function."""
        node: Any = self.source.tree
        while node and not isinstance(node, Function):
            inner = (each for block in blocks(node) for each in block)
            holding = (e for e in inner if _first_line(e) <= line <= (e.end_lineno or 0))
            if node := next(holding, None):
                yield node

    def _is_for_others(self, node: Any) -> bool:
        """Whether a statement only defines or sets up what the selected tests do not need."""
        if isinstance(node, Definition):
            return node in self._by_node and self._by_node[node] not in self.needed
        if not any(blocks(node)):
            # An assignment is about what it changes, whatever its value names.
            subject = node.targets[0] if isinstance(node, ast.Assign) else node
            classes = self._named(self._words(*self.source.span(subject))) & self.graph.test_classes
            return bool(classes) and classes.isdisjoint(self.needed) and not _is_text(node)
        if isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'":
            return not self.selection.tests
        leaves = [e for e in statements([node]) if isinstance(e, Definition) or not any(blocks(e))]
        others = [each for each in leaves if self._is_for_others(each)]
        return bool(others) and all(e in others or self._is_idle(e, node) for e in leaves)

    def _is_idle(self, leaf: Any, around: Any) -> bool:
        """`pass`, or an import that only the statement around it uses."""
        if not isinstance(leaf, Import):
            return isinstance(leaf, ast.Pass)
        start, end = self.source.span(around)
        outside = self._words(0, start) | self._words(end, len(self.source.data))
        return all(name != "*" and name not in outside for name, _ in imported(leaf))


def _first_line(node: Any) -> int:
    return int(min(each.lineno for each in (node, *getattr(node, "decorator_list", ()))))


def _is_text(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _reaches_out(path: list[Any]) -> bool:
    """Whether a statement in a class may change something outside that class."""
    node = path[-1]
    if not any(isinstance(each, ast.ClassDef) for each in path[:-1]):
        return False
    if isinstance(node, ast.Assign):
        return any(isinstance(each, ast.Attribute | ast.Subscript) for each in node.targets)
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
