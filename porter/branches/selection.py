"""The files and tests that the user named, among those that the branches have something for."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from porter.branches.branch import ReleaseBranch
from porter.branches.entries import definition
from porter.errors import PorterError
from porter.syntax.test_ids import first_part, join_id, leaf, npu_spelling
from porter.workspace.layout import Workspace
from porter.workspace.targets import Target, resolve


class Selection:
    """With nothing typed, it takes everything."""

    def __init__(self, workspace: Workspace, typed: Sequence[str], known: Collection[str]) -> None:
        self.is_everything = not typed
        self._tests: dict[str, set[str]] = defaultdict(set)
        for target in (
            resolve(workspace, typed, {*known, *workspace.upstream_files}, known) if typed else ()
        ):
            self._tests[target.path].add(npu_spelling(target.test))
        self.paths = set(known) if self.is_everything else set(self._tests)
        self._unused = {Target(path, t) for path, tests in self._tests.items() for t in tests}

    def takes(self, path: str, test: str) -> bool:
        names = {"", test, leaf(test), first_part(test)}
        chosen = names.intersection(self._tests.get(path, ()))
        self._unused -= {Target(path, name) for name in chosen}
        return self.is_everything or bool(chosen)

    def takes_entry(self, named: Target, branch: ReleaseBranch) -> bool:
        """An entry may be for one variant of the test that was named."""
        if self.takes(named.path, npu_spelling(named.test)):
            return True
        if named.path not in self._tests:
            return False
        return self.takes(named.path, definition(named.test, branch.outline(named.path)))

    def refuse_unused(self, where: str) -> None:
        """A name that nothing matched is probably mistyped."""
        if self._unused:
            names = sorted(join_id(t.path, t.test) for t in self._unused)
            raise PorterError(
                f"there is no hand edit, known failure or `move_to_npu` entry for "
                f"{', '.join(names[:5])} in {where}. `porter branches` lists what there is."
            )
