"""The lines that a workspace needs in `.gitattributes`."""

import re
import sys
from pathlib import Path

from porter.workspace.files import read, write_atomic

NAME = ".gitattributes"
LINES = (
    "/patches/** -text -whitespace",
    "/patches/**/*.diff linguist-generated",
    "/patches/**/*.manual.diff -linguist-generated",
    "/patches/unchanged.txt linguist-generated merge=union",
)
# porter 0.1.0 and 0.2.0 wrote this. With it, git brings back an entry that one branch removed.
_UNION = re.compile(
    rb"^((?:\xef\xbb\xbf)?[ \t]*/?known_failures\.txt[^\n]*?)[ \t]+merge=union\b", re.MULTILINE
)
_NO_ATTRIBUTES = re.compile(rb"^[ \t]*/?known_failures\.txt[ \t\r]*(?:\n|\Z)", re.MULTILINE)


def union_merge_note(root: Path) -> str:
    if not _UNION.search(read(root / NAME) or b""):
        return ""
    return (
        f"With `merge=union` in {NAME}, a git merge can bring back a known failure that was "
        f"removed. Run `porter regen`, and commit {NAME}."
    )


def remove_union_merge(root: Path) -> None:
    old = read(root / NAME) or b""
    if _UNION.search(old):
        write_atomic((root / NAME).resolve(), _NO_ATTRIBUTES.sub(b"", _UNION.sub(rb"\1", old)))
        said = f"porter: took `merge=union` for known_failures.txt out of {NAME}. Commit that too."
        print(said, file=sys.stderr)
