"""Finds the import statements of any text, also in a diff, or in code for a subprocess."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from porter.analysis.lazy_source import UNREADABLE
from porter.analysis.scopes import Import, Scopes, modules
from porter.syntax.source import Source

_STATEMENT = re.compile(
    r"""(?:^|[:;"'\ufeff])[+ \t]*((?:from[ \t]+[\w.]+[ \t]+)?import[ \t]+)"""
    r"(\((?:[^)#]|#.*\n){0,9999}\)|(?:[\w.,* \t]|\\\r?\n)*)",
    re.MULTILINE,
)


def imports_in(text: str) -> Iterator[Import]:
    return filter(None, (_parsed(*found) for found in _STATEMENT.findall(text)))


def imported_modules(text: str) -> Iterator[str]:
    return (module for statement in imports_in(text) for module in modules(statement))


def bound_names(statement: bytes) -> set[bytes]:
    """The names that one statement gives a value."""
    with suppress(*UNREADABLE):
        return {name.encode() for name in Scopes().table(Source(statement.lstrip()).tree)}
    return set()


@lru_cache(maxsize=4096)
def _parsed(start: str, names: str) -> Import | None:
    names = re.sub(r"(?m)#.*|^[-+]", "", names).rstrip("., \t")  # a diff has signs
    # If the names cannot be read, as in an f-string, the module may still be known.
    for text in start + names, start + "*":
        with suppress(SyntaxError, ValueError):
            statement = ast.parse(text).body[0]
            return statement if isinstance(statement, Import) else None
    return None
