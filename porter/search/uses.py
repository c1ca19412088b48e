"""Finds the places in one file that use an API."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from porter.analysis.call_graph import CallGraph, Unit
from porter.analysis.mentions import Mention, mentions, whole_words, word_spans
from porter.analysis.scopes import Import, called, imported, looked_up
from porter.analysis.values import CALLED, DEVICE_MODULE, UNKNOWN, Name, Values
from porter.search.query import Query, canonical, is_class

# How sure a use is. The lower, the surer.
SURE, IN_A_STRING, ON_A_VALUE = range(3)

# Many of torch's classes inherit from these, so a value of another class may still be one of them.
_BASE_CLASSES = {"Module", "Optimizer", "Tensor"}
# What the commonest functions and methods return, by their last name.
_RETURNS = {
    **dict.fromkeys(["current_stream", "default_stream"], "Stream"),
    "record_event": "Event",
    **dict.fromkeys(["tensor", "as_tensor", "make_tensor", "arange", "randint"], "Tensor"),
    **{
        f"{name}{like}": "Tensor"
        for name in ("empty", "zeros", "ones", "full", "rand", "randn")
        for like in ("", "_like")
    },
}
_CHAIN_IN_TEXT = re.compile(rb"(?<![\w.])(?:\w+(?:\([^()]*\))?\.)+\w+\Z")


class Use(NamedTuple):
    doubt: int
    through: str = ""  # the helper that the unit calls; empty if it uses the API itself


class ApiUses:
    def __init__(self, graph: CallGraph, values: Values, query: Query) -> None:
        self.graph, self.source, self.values, self.query = graph, graph.source, values, query
        self._mentions = self._mentions_of(query.words)

    def _mentions_of(self, words: set[str]) -> list[Mention]:
        return list(mentions(self.source, whole_words(words, self.source.data)))

    @cached_property
    def aliases(self) -> set[str]:
        """The names under which the file imports the API, or a member of it."""
        nodes = {node for each in self._mentions for node in each.path[-2:]}
        pairs = (pair for node in nodes if isinstance(node, Import) for pair in imported(node))
        return {name for name, origin in pairs if self._is_under((*origin.split("."),))} - {"*"}

    def units(self) -> dict[Unit | None, int]:
        """Each unit that uses the API, with how sure that is. None stands for the module."""
        found: dict[Unit | None, int] = {}
        for mention in self._mentions + self._mentions_of(self.aliases - self.query.words):
            unit = self.graph.holder(mention.start)
            if found.get(unit) != SURE and (doubts := list(self._doubts_at(mention))):
                found[unit] = min(*doubts, found.get(unit, ON_A_VALUE))
        return found

    def _doubts_at(self, mention: Mention) -> Iterator[int]:
        node = self._in_text(mention) if mention.token else mention.path[-1]
        is_set = isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)
        if not isinstance(node, ast.Name | ast.Attribute) or is_set:
            return
        for name in self.values.meanings(node, mention.path):
            doubt = self._doubt(name, mention.start)
            if doubt is not None and not mention.token:
                yield doubt
            elif doubt == SURE:
                yield IN_A_STRING

    def _in_text(self, mention: Mention) -> ast.AST | None:
        """The chain that a string names. A comment and a docstring name none."""
        path, start = mention.path, (mention.token or mention)[0]
        if self.source.data[start] == ord("#") or isinstance(path[-2], ast.Expr):
            return None
        text = self.source.data[max(start, mention.start - 200) : mention.end]
        if chain := _CHAIN_IN_TEXT.search(text.replace(b"\\n", b" ")):
            with suppress(SyntaxError, ValueError):
                return ast.parse(re.sub(rb"\(.*?\)", b"()", chain[0]), mode="eval").body
        return looked_up(path)

    def _is_under(self, name: Name) -> bool:
        """Whether a name is the API, or a member of it."""
        plain = tuple(part for part in name if part != CALLED)
        starts = {each[:end] for each in (plain, canonical(plain)) for end in range(len(each) + 1)}
        return any(start[-len(api) :] == api for api in self.query.names for start in starts)

    def _doubt(self, name: Name, offset: int) -> int | None:
        """How sure it is that a name is the API. None if it is not."""
        if name in self.query.names or self._is_under(name):
            return SURE
        receiver, member = name[:-1], name[-1]
        owners = {api[-2] for api in self.query.names if api[-1] == member and api[:-1]}
        if receiver == DEVICE_MODULE:
            return SURE if owners & {"cuda", "npu"} else None
        if not (classes := set(filter(is_class, owners))) or not receiver:
            return None
        if own_class := self._own_class(receiver, offset):
            bases = (base for each in self.graph.lineage(own_class) for base in each.node.bases)
            return None if classes.isdisjoint(map(called, bases)) else SURE
        if not self._may_be_one_of(classes, receiver):
            return None
        if receiver[-1] == CALLED and receiver[-2] in _RETURNS:
            return SURE
        return self._doubt_of_value(classes, offset) if self.query.on_values else None

    def _may_be_one_of(self, classes: set[str], receiver: Name) -> bool:
        if receiver[-1] == CALLED:
            if (callee := receiver[-2]) in _RETURNS:
                return _RETURNS[callee] in classes
            return not is_class(callee) or bool(classes & _BASE_CLASSES)
        # A member of another module or class is none.
        return CALLED in receiver or receiver[0] == UNKNOWN or receiver[0] not in self._packages

    @cached_property
    def _packages(self) -> set[str]:
        bindings = (b for each in self.graph.scopes.table(self.source.tree).values() for b in each)
        return {"torch", *(each.imported.strip(".").partition(".")[0] for each in bindings)}

    def _doubt_of_value(self, classes: set[str], offset: int) -> int | None:
        """How sure it is that a value of unknown type is of one of these classes."""
        if classes & _BASE_CLASSES:
            return ON_A_VALUE
        data, unit = self.source.data, self.graph.at(offset)
        if unit and any(any(word_spans(c.encode(), data, unit.start, unit.end)) for c in classes):
            return SURE
        # A file that never speaks of streams is not likely to hold one.
        return ON_A_VALUE if any(c.lower().encode() in self._lower for c in classes) else None

    @cached_property
    def _lower(self) -> bytes:
        return self.source.data.lower()

    def _own_class(self, receiver: Name, offset: int) -> Unit | None:
        """The class of this file that a receiver is an instance of, if it is one."""
        if receiver in (("self",), ("cls",), ("super", CALLED)):
            unit = self.graph.at(offset)
            return unit and unit.owner
        unit = self.graph.by_key.get(receiver[0]) if receiver[1:] == (CALLED,) else None
        return unit if unit and unit.is_class else None
