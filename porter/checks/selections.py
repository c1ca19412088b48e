"""Finds what is selected in a file: its own tests, and what the files that import it use."""

import os
from contextlib import suppress
from functools import cached_property
from pathlib import PurePosixPath

from porter.analysis.imports import imported_modules
from porter.analysis.lazy_source import UNREADABLE, LazySource
from porter.analysis.mentions import WORD
from porter.checks.selected_code import SelectedCode, Selection
from porter.errors import PorterError
from porter.syntax.source import as_utf8
from porter.syntax.test_ids import parent
from porter.workspace.layout import Workspace
from porter.workspace.selection import selected_tests
from porter.workspace.stored_diffs import read_stored
from porter.workspace.tracked_files import tracked


class Selections:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._found: dict[str, Selection | None] = {}

    def of(self, path: str) -> Selection | None:
        """None if all of the file matters."""
        if path not in self._found:
            self._found[path] = None  # while files that import each other are looked at
            if path.endswith(".py") and (tests := selected_tests(self.workspace, path)) is not None:
                uses = [self._use_by(other) for other in self._importers(path)]
                words = frozenset(word for words, _ in uses for word in words)
                self._found[path] = Selection(tests, words, any(lends for _, lends in uses))
        return self._found[path]

    def _use_by(self, path: str) -> tuple[set[str], bool]:
        """The words that matter in a file, and whether it may run tests that it does not name."""
        text = self._texts[path]
        if selection := self.of(path):
            with suppress(*UNREADABLE):
                words = SelectedCode(LazySource(as_utf8(text)), selection).words()
                return words, selection.lends_tests or not all(map(parent, selection.tests))
        return set(map(os.fsdecode, WORD.findall(text))), True

    def _importers(self, path: str) -> list[str]:
        stem = PurePosixPath(path).stem
        return [
            other
            for other, text in self._texts.items()
            if other != path and os.fsencode(stem) in text
            if any(stem in name.split(".") for name in imported_modules(os.fsdecode(text)))
        ]

    @cached_property
    def _texts(self) -> dict[str, bytes]:
        workspace, texts = self.workspace, {}
        for path in sorted(tracked(workspace)):
            with suppress(PorterError):  # it has a finding of its own
                if path.endswith(".py") and workspace.has_hand_edits(path):
                    texts[path] = read_stored(workspace, path).final or b""
                elif path.endswith(".py"):
                    texts[path] = workspace.read(workspace.upstream, path) or b""
        return texts
