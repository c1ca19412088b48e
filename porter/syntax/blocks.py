"""The statements of a file as a tree, in which each statement is under its enclosing block.

Like the outline, this goes by indentation, so it reads any text.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from functools import cached_property

from porter.syntax import tokens
from porter.syntax.outline import DEFINITION, Outline, indent_of

_CLAUSE = re.compile(rb"(?:elif|else|except|finally)\b")
_LAST_COMMA = re.compile(rb" ,(?= [)\]}])")


class Statement:
    """A simple statement, the header of a block, a decorator or a comment."""

    def __init__(self, lines: list[bytes], start: int, end: int) -> None:
        self.lines = lines[start:end]
        self.start, self.end = start, end
        self.top, self.bottom = start, end  # with its decorators and its body
        first = self.lines[0].removeprefix(BOM_UTF8) if self.lines else b""
        self.head = first.strip()
        self.indent = indent_of(first)
        self.is_comment = self.head.startswith(b"#")
        self.parent = self  # only the root is its own parent
        self.siblings = [self]  # the parent's `body` or its `decorators`
        self.index = 0  # among the siblings
        self.body: list[Statement] = []
        self.decorators: list[Statement] = []  # with the comments among them
        self.follows: Statement | None = None  # for `else` and the like, the clause before it
        self.scope: str | None = None  # its name in the outline, if it has one

    @property
    def is_definition(self) -> bool:
        return bool(DEFINITION.match(b"".join(self.lines[:2])))

    @property
    def is_decorator(self) -> bool:
        return self.head.startswith(b"@")

    @property
    def holder(self) -> "Statement":
        """The statement that decides when this one runs."""
        return self.follows or self.parent

    @cached_property
    def code(self) -> bytes:
        """The text without its comments and its formatting. For a definition, just the name."""
        if self.is_comment:
            return self.head
        if found := DEFINITION.match(b"".join(self.lines[:2])):
            return b"def " + found[2]
        words = (word for word in tokens.split(b"".join(self.lines)) if word[:1] not in b"#\\")
        return _LAST_COMMA.sub(b"", b" ".join(words)).replace(b"'", b'"')

    @cached_property
    def key(self) -> bytes:
        """The code, with that of the clauses before it: an `else` is the `else` of its `if`."""
        clauses = [self]
        while clauses[-1].follows:
            clauses.append(clauses[-1].follows)
        return b"\n".join(clause.code for clause in clauses)

    def ancestors(self) -> Iterator["Statement"]:
        """The blocks around this statement, innermost first, and then the root."""
        statement = self
        while statement.parent is not statement:
            statement = statement.parent
            yield statement

    def descendants(self, *, other_scopes: bool = True) -> Iterator["Statement"]:
        todo = [*self.decorators, *self.body][::-1]
        while todo:
            yield (statement := todo.pop())
            if other_scopes or statement.scope is None:
                todo += [*statement.decorators, *statement.body][::-1]

    @property
    def owner(self) -> "Statement":
        """The class, test or module that this statement is in."""
        return next((each for each in self.ancestors() if each.scope is not None), self)


class BlockTree:
    """Each of the `folded` functions is one statement, which saves reading its body."""

    def __init__(self, outline: Outline, folded: Iterable[str] = ()) -> None:
        self.outline, self.lines = outline, outline.lines
        self.root = Statement([], 0, 0)
        self.root.indent, self.root.scope = -1, ""
        self.scopes = {"": self.root}
        self.at: list[Statement | None] = [None] * len(self.lines)  # None for a blank line
        self.statements: list[Statement] = []
        whole = {scope.line: scope.end for scope in map(outline.scopes.__getitem__, folded)}
        for start, end in outline.statements(whole):
            if (statement := Statement(self.lines, start, end)).head:
                self.statements.append(statement)
                self.at[start:end] = [statement] * (end - start)
        self._build()

    def _build(self) -> None:
        names = {scope.line: scope for scope in self.outline.scopes.values() if scope.name}
        opened = [self.root]
        waiting: list[
            Statement
        ] = []  # comments and decorators, whose place depends on what follows
        for statement in self.statements:
            if statement.is_comment or statement.is_decorator:
                waiting.append(statement)
                continue
            if scope := names.get(statement.start):
                statement.scope, statement.top = scope.name, scope.start
                self.scopes[scope.name] = statement
            elif waiting and statement.is_definition:
                decorators = (each.start for each in waiting if each.is_decorator)
                statement.top = next(decorators, statement.start)
            for each in waiting:
                if each.start >= statement.top:
                    _append(each, statement, statement.decorators)
                else:
                    _add_to_block(each, opened, statement.indent)
            waiting = []
            _add_to_block(statement, opened, statement.indent)
            if _CLAUSE.match(statement.head):
                earlier = (statement.siblings[at] for at in reversed(range(statement.index)))
                statement.follows = next((each for each in earlier if not each.is_comment), None)
            opened.append(statement)
        for each in waiting:
            _add_to_block(each, opened, 0)
        for statement in reversed(self.statements):
            statement.parent.bottom = max(statement.parent.bottom, statement.bottom)

    def starting_in(self, start: int, end: int) -> list[Statement]:
        """The statements whose first line is among these lines."""
        return [each for at in range(start, end) if (each := self.at[at]) and each.start == at]


def _add_to_block(statement: Statement, opened: list[Statement], next_indent: int) -> None:
    """A comment can have any indent, so it never closes a block that the next code is in."""
    while (last := opened[-1]).indent >= next_indent:
        if last.body and statement.indent > last.indent:
            break
        opened.pop()
    _append(statement, last, last.body)


def _append(statement: Statement, parent: Statement, siblings: list[Statement]) -> None:
    statement.parent, statement.siblings, statement.index = parent, siblings, len(siblings)
    siblings.append(statement)
