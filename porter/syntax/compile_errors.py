"""Finds out whether a file compiles, and why not."""

import ast
import warnings
from typing import NamedTuple


class CompileError(NamedTuple):
    line: int
    cause: str

    def __str__(self) -> str:
        return f"line {self.line}: {self.cause}"


def syntax_error(source: bytes | ast.Module) -> CompileError | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compile(source, "<generated>", "exec", dont_inherit=True)
    except SyntaxError as error:
        return CompileError(error.lineno or 1, error.msg)
    except (ValueError, RecursionError, MemoryError) as error:
        return CompileError(1, str(error) or "it is nested too deeply")
    return None
