"""What one branch holds: its hand edits, its known failures and its `move_to_npu` entries."""

from collections import defaultdict
from collections.abc import Collection
from functools import cache, cached_property

from msgspec import Struct

from porter.errors import PorterError
from porter.porting.rule_cache import run_rules
from porter.results.known_failures import Entry, KnownFailures, Where
from porter.syntax.outline import Outline
from porter.syntax.test_ids import npu_spelling
from porter.workspace import settings
from porter.workspace.conflict_record import RecordedConflict, load_conflicts
from porter.workspace.layout import CONFLICTS_SUFFIX, MANUAL_SUFFIX, Workspace
from porter.workspace.snapshot import Snapshot
from porter.workspace.stored_diffs import StoredFile, read_stored


class BranchFile(Struct, frozen=True):
    """One file on one branch. `stored.ruled` and `stored.final` are None if it has no such file."""

    stored: StoredFile
    closed: list[RecordedConflict] = []
    is_excluded: bool = False
    unknown: str = ""  # why porter cannot tell what the file holds


def failure_key(entry: Entry) -> tuple[str, Where]:
    return npu_spelling(entry.test), entry.where


class ReleaseBranch:
    """A commit's snapshot, or the workspace itself."""

    def __init__(self, name: str, workspace: Workspace) -> None:
        self.name, self.workspace = name, workspace
        self.outline = cache(self._outline)
        if isinstance(workspace, Snapshot) and settings.NAME not in workspace.committed:
            raise PorterError(
                f"`{name}` has no {settings.NAME} in this folder. Name another branch."
            )
        try:
            self.settings = workspace.settings
            self.known_failures = KnownFailures(workspace.root)
        except PorterError as error:
            said = str(error).removeprefix(f"{workspace.root}/")
            raise PorterError(f"on `{name}`: {said}") from None

    @cached_property
    def edited_files(self) -> set[str]:
        return self._files_with(MANUAL_SUFFIX)

    @cached_property
    def files_with_conflict_record(self) -> set[str]:
        return self._files_with(CONFLICTS_SUFFIX)

    def _files_with(self, suffix: str) -> set[str]:
        """As the commit has them: a snapshot is filled only with the files that are wanted."""
        assert isinstance(self.workspace, Snapshot)
        names = (name for name in self.workspace.committed if name.endswith(suffix))
        return {name.removeprefix("patches/").removesuffix(suffix) for name in names}

    @cached_property
    def failures_by_key(self) -> dict[tuple[str, Where], list[Entry]]:
        by_key = defaultdict(list)
        for entry in self.known_failures.entries:
            by_key[failure_key(entry)].append(entry)
        return dict(by_key)

    @property
    def has_own_upstream(self) -> bool:
        return not isinstance(self.workspace, Snapshot) or self.workspace.has_own_upstream

    @property
    def why_no_upstream(self) -> str:
        return (
            f"upstream at the pin of `{self.name}` is not to be had here. Run `porter sync` on "
            "that branch in a `git worktree`, or make `upstream.source` a git repository."
        )

    def files(self, paths: Collection[str]) -> dict[str, BranchFile]:
        """A file that is not ported yet is given as the rules would port it."""
        workspace = self.workspace
        found = {path: self._file(path) for path in paths}
        unported = [
            path
            for path, file in found.items()
            if not (workspace.has_diffs(path) or file.unknown or file.is_excluded)
            and not (self.settings.whole_tree and self.settings.selects(path))
        ]
        for path, ruled in run_rules(workspace, unported, remember=False).items():
            if isinstance(ruled, PorterError):
                found[path] = BranchFile(found[path].stored, unknown=str(ruled))
            else:
                stored = StoredFile(ruled.upstream, ruled.source, ruled.source)
                found[path] = BranchFile(stored, found[path].closed)
        return found

    def _outline(self, path: str) -> Outline | None:
        """The tests of a file, or None if the branch has no such file."""
        stored = self._file(path).stored
        text = stored.upstream if stored.final is None else stored.final
        return None if text is None else Outline(text)

    def _file(self, path: str) -> BranchFile:
        workspace = self.workspace
        try:
            stored = read_stored(workspace, path)
            closed = [each for each in load_conflicts(workspace, path) if each.closed]
        except PorterError as error:
            return BranchFile(StoredFile(None, None, None), unknown=f"on `{self.name}`: {error}")
        has_diffs, unknown = workspace.has_diffs(path), ""
        if not self.has_own_upstream and not (has_diffs and stored.current):
            unknown = self.why_no_upstream
        elif not stored.current:
            unknown = f"the diffs of {path} are stale on `{self.name}`. Run `porter regen` there."
        return BranchFile(stored, closed, not (has_diffs or self.settings.selects(path)), unknown)
