"""The syntax trees of a file, or why the port no longer compiles."""

import ast

from porter.checks.file_pair import Pair
from porter.patching.merge import syntax_error
from porter.syntax import limits
from porter.syntax.source import Source, as_utf8

Trees = tuple[ast.Module, ast.Module]


def _parsed(source: bytes) -> ast.Module | str:
    """The tree, even of syntax newer than the running Python, or `line N: cause`."""
    try:
        if len(source) > limits.MAX_BYTES:
            raise limits.PastLimit(f"is larger than {limits.MAX_BYTES // 2**20} MiB")
        return Source(as_utf8(source)).tree
    except SyntaxError as error:
        return f"line {error.lineno or 1}: {error.msg}"
    except UnicodeDecodeError as error:
        return f"line {source.count(10, 0, error.start) + 1}: it is not valid {error.encoding}"
    except (RecursionError, MemoryError):
        return "line 1: it nests too deeply"
    except limits.PastLimit as error:
        return f"line 1: it {error}"
    except ValueError as error:  # a NUL, before Python 3.12
        return f"line 1: {error}"


def changed_trees(pair: Pair) -> Trees | None:
    """The quick way: without the functions that did not change. None if that does not compile."""
    upstream, final = pair.changed_parts()
    old, new = _parsed(upstream), _parsed(final)
    if isinstance(old, str) or isinstance(new, str) or syntax_error(final):
        return None
    return old, new


def whole_trees(pair: Pair) -> Trees | str | None:
    """A fault is given as `line N: cause`, or as None if upstream cannot be read either."""
    old, new = _parsed(pair.upstream), _parsed(pair.final)
    if isinstance(new, str):
        return None if isinstance(old, str) else new
    # Some faults only the compiler sees, such as a line above `from __future__`.
    if (fault := syntax_error(pair.final)) and not syntax_error(pair.upstream):
        return fault
    return ast.Module([], []) if isinstance(old, str) else old, new
