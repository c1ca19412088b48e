"""What became of a class or a test between two versions of a file."""

from collections import Counter
from collections.abc import Callable, Iterable

from porter.patching.outline import Outline, leaf, parent


def likeness(old: Iterable[object], new: Iterable[object]) -> float:
    """The share of items that both have, from 0 to 1."""
    ours, theirs = Counter(old), Counter(new)
    return 2 * (ours & theirs).total() / max(1, ours.total() + theirs.total())


def clear_best(names: Iterable[str], score: Callable[[str], float], least: float) -> str | None:
    """The name that scores at least `least` and stands well above every other."""
    ranked = [*sorted(((score(name), name) for name in names), reverse=True), (0.0, ""), (0.0, "")]
    (best, name), (second, _) = ranked[:2]
    return name if best >= least and best - second >= 0.1 else None


class Pairing:
    """Tests look alike, so a rename must be beyond doubt: otherwise the test counts as gone."""

    def __init__(self, old: Outline, new: Outline) -> None:
        self.old, self.new = old, new
        self._repeated = {
            name.rpartition("#")[0] for name in old.scopes.keys() ^ new.scopes.keys() if "#" in name
        }
        self._gone = [name for name in old.scopes if not self._stayed(name)]
        self._arrived = [name for name in new.scopes if not self._stayed(name)]
        self._found: dict[str, str | None] = {}

    def _stayed(self, name: str) -> bool:
        repeated = name and name.partition("#")[0] in self._repeated
        return name in self.old.scopes and name in self.new.scopes and not repeated

    def counterpart(self, name: str) -> str | None:
        """The new name of an old scope, or of one that a hand edit added to an old class."""
        if self._stayed(name):
            return name
        if name not in self._found:
            self._found[name] = self._search(name)
        return self._found[name]

    def _search(self, name: str) -> str | None:
        outer = self.counterpart(parent(name))
        namesake = f"{outer}::{name.rpartition('::')[2]}".removeprefix("::")
        if name not in self.old.scopes:
            return None if outer is None else namesake
        if outer not in (None, parent(name)) and namesake in self.new.scopes:
            return namesake
        for names, least in (
            ([other for other in self._arrived if leaf(other) == leaf(name)], 0.5),
            (self._arrived, 0.5 if self.old.scopes[name].is_class else 0.85),
        ):
            if found := self._mutual_best(name, names, least):
                return found
        return None

    def _mutual_best(self, name: str, candidates: list[str], least: float) -> str | None:
        found = clear_best(candidates, lambda other: self._score(name, other), least)
        if found is None:
            return None
        rivals = [o for o in self._gone if leaf(found) != leaf(name) or leaf(o) == leaf(name)]
        back = clear_best(rivals, lambda other: self._score(other, found), least)
        return found if back == name else None

    def _score(self, old: str, new: str) -> float:
        if self.old.scopes[old].is_class != self.new.scopes[new].is_class:
            return 0
        return likeness(_body(self.old, old), _body(self.new, new))


def _body(side: Outline, name: str) -> list[bytes | str]:
    """What identifies a scope apart from its name: a class's members, or a function's lines."""
    scope = side.scopes[name]
    members = set(side.owners[scope.start : scope.end]) - {name}
    if members:
        return [leaf(member) for member in members]
    heads = tuple(f"{word} {leaf(name)}".encode() for word in ("class", "def", "async def"))
    stripped = (line.strip() for line in side.text(name))
    return [line for line in stripped if line and not line.startswith(heads)]
