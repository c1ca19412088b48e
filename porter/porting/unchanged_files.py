"""`patches/unchanged.txt`: the upstream files in which the rules found nothing to change.

A file with no diff may need none, or may be new and not ported yet. With this list, a fresh clone
can tell which without running the rules. A line holds only for one content and one set of
options, so a line that is missing, old or damaged costs nothing but time.
"""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from porter.errors import PorterError
from porter.patching.edits import blob_id
from porter.porting.rule_cache import PORTABLE, CacheEntry, RulesOutput
from porter.workspace.files import remove, write_atomic
from porter.workspace.layout import Workspace

NAME = "unchanged.txt"
HEADER = b"# Written by porter: the rules change nothing in these files.\n"
WORTH_A_LIST = 100  # the rules take no time on fewer files


class UnchangedFiles:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._text = workspace.read(workspace.patches, NAME) or b""
        self.exists = bool(self._text)
        self._lines = set(self._text.splitlines())

    def _line(self, path: str, blob: str) -> bytes:
        inputs = msgspec.json.encode((blob, self.workspace.settings.options(path)))
        return b"%b %b" % (os.fsencode(path), hashlib.sha1(inputs).hexdigest()[:16].encode())

    def has(self, path: str, blob: str) -> bool:
        return self._line(path, blob) in self._lines

    def results(self, paths: Iterable[str]) -> dict[str, RulesOutput]:
        """What the rules would give for those of `paths` that are on the list."""
        found = {}
        for path in paths if self.exists else ():
            with suppress(PorterError):  # reported when the rules are run on it
                text = path.endswith(PORTABLE) and self.workspace.read(
                    self.workspace.upstream, path
                )
                if text and self.has(path, blob_id(text)):
                    found[path] = RulesOutput(path, text, CacheEntry())
        return found

    def replace(self, results: Iterable[RulesOutput]) -> None:
        """Store the list anew, from what the rules gave for the whole tree."""
        lines = sorted(
            self._line(ruled.path, blob_id(ruled.upstream)) + b"\n"
            for ruled in results
            if ruled.path.endswith(PORTABLE) and ruled.upstream is not None and not ruled.diff
        )
        text = HEADER + b"".join(lines) if len(lines) >= WORTH_A_LIST else b""
        target = self.workspace.at(self.workspace.patches, NAME)
        if text and text != self._text:
            write_atomic(target, text)
        elif self._text and not text:
            remove(Path(target), self.workspace.patches)
