"""A checkpoint is what has to run for a test to test anything. Gates decide whether it does."""

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from porter.analysis.scopes import called
from porter.checks.edits import vocabulary
from porter.checks.edits.spelling import plain

Kind = Literal[
    "assertion",
    "helper",  # a use of a function that asserts, or that porter cannot see into
    "forward",  # a `yield`, or a decorator's call of the function that it wraps
    "test",  # the definition of a test or of a class
    "registration",
    "step",  # any other statement of a test that calls something
]


@dataclass(frozen=True, eq=False)
class Gate:
    """One thing that can keep a checkpoint from running, or its failure from being seen."""

    kind: Literal["condition", "exit", "loop", "handler", "manager", "deferred"]
    node: Any  # where a reader should look
    # A condition that must come out as `truth`, a loop's source, a manager, or what is caught.
    expression: Any = None
    truth: bool = True
    instead: range = range(0)  # the lines that run when the checkpoint does not
    why: str = ""  # of a deferred one


@dataclass(eq=False)
class Checkpoint:
    kind: Kind
    node: Any
    gates: list[Gate]
    calls: tuple[ast.AST, ...] = ()  # that lead to it, if it is in a helper that is new
    body: list[ast.stmt] = field(default_factory=list)  # of an assertion used in a `with`

    @property
    def line(self) -> int:
        return getattr(self.calls[0] if self.calls else self.node, "lineno", 1)

    @property
    def name(self) -> str:
        return getattr(self.node, "name", "") or called(self.node)

    @property
    def verb(self) -> str:
        """For a message, as in "no longer asserts"."""
        if self.kind == "test":
            return "define"
        return (
            "assert"
            if self.kind == "assertion" or vocabulary.ASSERTS.fullmatch(self.name)
            else "run"
        )

    @cached_property
    def text(self) -> str:
        node = self.node
        if self.kind == "test":
            return str(node.name)
        if isinstance(getattr(getattr(node, "func", None), "value", None), ast.Call):
            node = ast.Call(ast.Name(self.name), node.args, node.keywords)  # one link of a chain
        return plain(node)

    @cached_property
    def words(self) -> set[str]:
        return set(re.findall(r"\w+", self.text))


def one_per_chain(found: Iterable[Checkpoint]) -> list[Checkpoint]:
    """The links of `FileCheck().check(a).check(b).run(c)` start in one place: they count once."""
    chains: dict[tuple[int, int], Checkpoint] = {}
    for each in found:
        start = each.line, each.node.col_offset
        if start not in chains or chains[start].name == "run":
            chains[start] = each
    return list(chains.values())
