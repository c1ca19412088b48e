"""The floor for a tool that hands libcst whole files: parse, an empty transformer, print.

Takes the files on standard input, one a line.
"""

import sys
from contextlib import suppress
from pathlib import Path

import libcst

for name in sys.stdin.read().splitlines():
    with suppress(libcst.ParserSyntaxError, RecursionError, UnicodeDecodeError):
        module = libcst.parse_module(Path(name).read_bytes())
        assert isinstance(module.visit(libcst.CSTTransformer()).bytes, bytes)
