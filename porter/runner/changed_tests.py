"""Chooses the ported tests for `porter test --base`: also those whose port is new."""

from collections.abc import Callable, Iterable

from porter.runner.branch_changes import BranchChanges
from porter.runner.reached_tests import Origins, ReachedTests
from porter.syntax.outline import outline
from porter.syntax.running_names import RunningNames
from porter.syntax.test_ids import first_part
from porter.workspace.layout import Workspace, is_test_file


class ChangedTests(ReachedTests):
    """`needing_a_port` tells in which of some files the rules would change anything."""

    def __init__(
        self, changes: BranchChanges, needing_a_port: Callable[[Iterable[str]], set[str]]
    ) -> None:
        self.changes, self._needing_a_port = changes, needing_a_port
        old, new = changes.old, changes.new
        sources = {path for path in new.upstream_files | changes.ported if path.endswith(".py")}
        super().__init__(changes, sources | changes.outside, old.root, new.root)

    def files(self, wanted: Iterable[str]) -> set[str]:
        changes = self.changes
        ported = {path for path in wanted if path in changes.ported}
        chosen = super().files(ported)
        # A file in which the rules change nothing leaves no trace in git, so it may be ported too.
        edited = changes.changed & changes.with_other_diffs
        named = {first_part(entry.test) for entry in self._entries}
        unsure = {
            path
            for path in wanted
            if path not in ported and changes.new.settings.selects(path)
            if path in named or (edited and not edited.isdisjoint(self.loadable(path)))
        }
        chosen |= unsure - self._needing_a_port(unsure)
        return {path for path in chosen if changes.text(path) != b"" and self._exists(path)}

    def _exists(self, path: str) -> bool:
        new = self.changes.new
        return path in new.upstream_files or new.has_diffs(path) or path in new.generated_files

    def helpers(self, paths: Iterable[str]) -> set[str]:
        """The modules that these files can load, and that can be copied without a port."""
        loaded = {each for path in paths for each in self.loadable(path)}
        others = (loaded & self.changes.new.upstream_files) - self.changes.ported
        modules = {path for path in others if path.endswith(".py") and not is_test_file(path)}
        return modules - self._needing_a_port(modules)

    def has_changed(self, path: str) -> bool:
        old, new = self.changes.old, self.changes.new
        is_same = self._is_same_port(path) and _only(old, path) == _only(new, path)
        return not is_same or super().has_changed(path)

    def _is_same_port(self, path: str) -> bool:
        old, new = self.changes.old.settings, self.changes.new.settings
        was_all, is_all = (each.whole_tree and each.selects(path) for each in (old, new))
        is_new = is_all and not was_all and not self.changes.new.has_diffs(path)
        return not (is_new or self.changes.is_all_changed)

    def tests(self, path: str, origins: Origins) -> set[str]:
        if not self._is_same_port(path):
            return set(origins)
        changed = super().tests(path, origins)
        if old_only := _only(self.changes.old, path):
            source = RunningNames(outline(self.changes.text(path) or b""))
            ported = {test for name in old_only for test in source.select(name, list(origins))}
            changed |= origins.keys() - ported
        return changed


def _only(workspace: Workspace, path: str) -> tuple[str, ...]:
    return workspace.settings.options(path).only if workspace.settings.only else ()
