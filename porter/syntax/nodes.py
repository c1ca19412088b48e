"""Walks the statements of an `ast` tree without visiting their expressions."""

import ast
from collections.abc import Iterator
from typing import Any

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef
_NOT_ENTERED: set[type] = {ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef}
_NOT_ENTERED |= {ast.Expr, ast.Assign, ast.Return, ast.Assert, ast.Raise, ast.Pass}  # for speed


def blocks(node: Any) -> Iterator[list[ast.stmt]]:
    """The lists of statements directly under a compound statement."""
    for field in ("body", "orelse", "finalbody"):
        if block := getattr(node, field, None):
            yield block
    for clause in getattr(node, "handlers", None) or getattr(node, "cases", ()):
        yield clause.body


def statements(body: list[ast.stmt]) -> Iterator[Any]:
    """The statements of one scope, including those under `if`, `try` and the like."""
    todo = body[::-1]
    while todo:
        statement = todo.pop()
        yield statement
        if type(statement) not in _NOT_ENTERED:
            for block in reversed(list(blocks(statement))):
                todo += block[::-1]


def defaults(arguments: ast.arguments) -> list[tuple[ast.arg, ast.expr]]:
    """Each parameter that has a default, with it."""
    positional = reversed([*arguments.posonlyargs, *arguments.args])
    pairs: list[tuple[ast.arg, ast.expr | None]]
    pairs = [*zip(positional, reversed(arguments.defaults), strict=False)]
    pairs += zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
    return [(parameter, value) for parameter, value in pairs if value]
