"""Refuses input that would overflow a parser's stack, before any parser sees it."""

import re

MAX_BYTES = 16 * 2**20
TOO_LARGE = f"is larger than {MAX_BYTES // 2**20} MiB"
MAX_BRACKETS = 100
MAX_CHAIN = 500

_LINKS = b"+-*/%@&|^~.<>"
_SHAPE = bytes.maketrans(b"[{]}=;:" + _LINKS, b"(()),,," + b"+" * len(_LINKS))
_OTHER = bytes(set(range(256)) - set(b"([{}])=;:,\n" + _LINKS))
_INNERMOST = re.compile(rb"\(([^()]*)\)")


class PastLimit(Exception):
    """The message completes "the file ..."."""


def check_shape(code: bytes) -> None:
    """Check brackets and chains such as `a + b + c` or `a.b().c()`, in code with no strings."""
    shape = code.replace(b"\\\r\n", b"").replace(b"\\\n", b"").translate(_SHAPE, _OTHER)
    too_long = b"+" * (MAX_CHAIN + 1)
    # Each pass folds the innermost brackets into one link of the chain around them.
    for _ in range(MAX_BRACKETS + 1):
        parts = _INNERMOST.split(shape)
        if too_long in shape or too_long in b",".join(parts[1::2]).replace(b"\n", b""):
            raise PastLimit(f"chains more than {MAX_CHAIN} operators in one expression")
        if len(parts) == 1:
            return
        shape = b"+".join(parts[::2])
    raise PastLimit(f"nests brackets more than {MAX_BRACKETS} deep")
