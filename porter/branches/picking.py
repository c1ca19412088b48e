"""What one run of `porter pick` works with, and what it has to say."""

from collections import Counter

from porter.branches.branch import ReleaseBranch
from porter.branches.selection import Selection
from porter.branches.states import Cell
from porter.porting.updater import FileUpdate, Updater


class Picking:
    """`earlier` is the commit before those that are picked, or None for a whole branch."""

    def __init__(
        self,
        updater: Updater,
        source: ReleaseBranch,
        earlier: ReleaseBranch | None,
        chosen: Selection,
    ) -> None:
        self.updater, self.source, self.earlier, self.chosen = updater, source, earlier, chosen
        self.here = ReleaseBranch("this branch", updater.workspace)
        self.updates: list[FileUpdate] = []
        self._present: Counter[str] = Counter()

    def say(self, where: str, note: str, code: int = 0) -> None:
        self.updates.append(FileUpdate(where, code, [f"{where}: {note}"]))

    def is_wanted(self, where: str, what: str, cell: Cell) -> bool:
        """Whether it is missing here. If it is not, the user is told why."""
        if cell.state == "there":
            self._present[where] += 1
        elif cell.state == "not-needed":
            self.say(where, f"{what} is not needed: {cell.why}")
        elif cell.state != "missing":
            self.say(where, f"{what} was not brought over: {cell.why}", code=1)
        return cell.state == "missing"

    def finish(self) -> list[FileUpdate]:
        for where, count in self._present.items():
            self.say(where, f"{count:,} {'is' if count == 1 else 'are'} here already")
        return self.updates
