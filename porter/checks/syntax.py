"""Whether the port still compiles, and its syntax tree if it does."""

import ast
import warnings

from porter.checks.findings import SYNTAX, Finding
from porter.rewrite import limits
from porter.rewrite.source import Source, encoding_of

# ValueError is for a NUL or a byte that does not decode, and the last two for deep nesting.
UNREADABLE = (SyntaxError, ValueError, limits.PastLimit, RecursionError, MemoryError)


def parse(source: bytes) -> ast.Module:
    """Also reads syntax that is newer than the running Python."""
    if len(source) > limits.MAX_BYTES:
        raise limits.PastLimit(f"is larger than {limits.MAX_BYTES // 2**20} MiB")
    return Source(source.decode(encoding_of(source)).encode()).tree


def compile_source(source: bytes) -> None:
    """Raises for what only the compiler sees, such as a line above `from __future__`."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # invalid escapes, which upstream has plenty of
        compile(source, "", "exec", dont_inherit=True)


def find_syntax_error(path: str, upstream: bytes, final: bytes) -> list[Finding]:
    """The first step at which the port fails and upstream does not."""
    for step in (parse, compile_source):
        try:
            step(upstream)
        except UNREADABLE:
            break
        try:
            step(final)
        except UNREADABLE as error:
            line = getattr(error, "lineno", None) or 1
            if isinstance(error, UnicodeDecodeError):
                line = final.count(b"\n", 0, error.start) + 1
            said = error.msg if isinstance(error, SyntaxError) else str(error)
            if isinstance(error, RecursionError | MemoryError):
                said = "it nests too deeply"
            mend = "Mend it in generated/ and run `porter save`."
            return [Finding(path, line, SYNTAX, f"the file does not compile: {said}", mend)]
    return []
