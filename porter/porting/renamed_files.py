"""Finds the new name of a file with hand edits that upstream has moved."""

from collections import defaultdict
from contextlib import suppress
from functools import cached_property

from porter.errors import PorterError
from porter.patching.diffs import NO_FILE
from porter.patching.scope_matching import ALIKE, Content, LikenessIndex, clear_best, likeness
from porter.syntax.outline import Outline, lines_of
from porter.syntax.test_ids import leaf, parent
from porter.workspace.layout import RULE_SUFFIX, Workspace
from porter.workspace.ledger import kept
from porter.workspace.stored_diffs import base_id, read_stored
from porter.workspace.upstream import Synced


def find_renames(workspace: Workspace) -> dict[str, str]:
    """For each new path, the old one under which its hand edits are stored."""
    new_files = _NewFiles(workspace)
    claims: dict[str, dict[str, float]] = defaultdict(dict)  # by new path, then by old path
    for path in sorted(workspace.stored_files - workspace.portable_files):
        with suppress(PorterError):  # reported when the file itself is rebuilt
            stored = read_stored(workspace, path)
            if not stored.manual or stored.manual.old_id == NO_FILE:
                continue
            old = kept(workspace, base_id(workspace, path + RULE_SUFFIX) or "") or stored.ruled
            tests = {name for e in stored.manual.edits for name in (e.test, parent(e.test)) if name}
            new, score = new_files.by_tests(tests) if old is None else new_files.by_content(old)
            if new:
                claims[new][path] = score
    winners = {new: clear_best(olds, ALIKE) for new, olds in claims.items()}
    return {new: old for new, old in winners.items() if old}


def _content(text: bytes) -> Content:
    return tuple(line for line in lines_of(text) if line.strip())


class _NewFiles:
    """The upstream files that could be an old file under a new name."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace

    @cached_property
    def texts(self) -> dict[str, bytes]:
        """A file that stood beside the old one is not its new name, however alike they are."""
        workspace, texts = self.workspace, {}
        settled = Synced.load(workspace).settled or workspace.stored_files
        for path in sorted(workspace.upstream_files.difference(settled)):
            if path.endswith(".py") and not workspace.has_hand_edits(path):
                with suppress(PorterError):  # reported when that file is ported
                    texts[path] = workspace.read(workspace.upstream, path) or b""
        return texts

    @cached_property
    def _contents(self) -> dict[str, Content]:
        return {path: _content(text) for path, text in self.texts.items()}

    @cached_property
    def _index(self) -> LikenessIndex:
        return LikenessIndex(self._contents)

    @cached_property
    def _defining(self) -> dict[str, set[str]]:
        files = defaultdict(set)
        for path, text in self.texts.items():
            for name in Outline(text).scopes:
                files[leaf(name)].add(path)
        return files

    def by_content(self, old: bytes) -> tuple[str | None, float]:
        """The file that is clearly most like the old text, and a score for it."""
        content = _content(old)
        if len(equal := self._index.equal(content)) == 1:
            return equal[0], 2.0  # clearly above any file that is only alike
        found = self._index.candidates(content)
        scores = {path: likeness(content, self._contents[path]) for path in found}
        best = clear_best(scores, ALIKE)
        return best, scores[best] if best else 0.0

    def by_tests(self, tests: set[str]) -> tuple[str | None, float]:
        """With no old text to compare: the one file that defines every class and test edited."""
        having = sorted((self._defining[leaf(test)] for test in tests), key=len)
        found = having[0].intersection(*having[1:]) if having else set()
        return (found.pop(), 1.0) if len(found) == 1 else (None, 0.0)
