"""What became of a class or a test between two versions of a file."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property

from porter.syntax.outline import Outline, leaf, parent

MARGIN = 0.1
Body = list[bytes | str]


def likeness(old: Iterable[object], new: Iterable[object]) -> float:
    """The share of items that both have, from 0 to 1."""
    ours, theirs = Counter(old), Counter(new)
    return 2 * (ours & theirs).total() / max(1, ours.total() + theirs.total())


def clear_best(names: Iterable[str], score: Callable[[str], float], least: float) -> str | None:
    """The name that scores at least `least` and stands well above every other."""
    ranked = [*sorted(((score(name), name) for name in names), reverse=True), (0.0, ""), (0.0, "")]
    (best, name), (second, _) = ranked[:2]
    return name if best >= least and best - second >= MARGIN else None


class Pairing:
    """Tests look alike, so a rename must be beyond doubt: otherwise the test counts as gone."""

    def __init__(self, old: Outline, new: Outline) -> None:
        self.old, self.new = old, new
        self._repeated = {
            name.rpartition("#")[0] for name in old.scopes.keys() ^ new.scopes.keys() if "#" in name
        }
        self._found: dict[str, str | None] = {}

    @cached_property
    def _gone(self) -> "_Unpaired":
        return _Unpaired(self.old, [name for name in self.old.scopes if not self._stayed(name)])

    @cached_property
    def _arrived(self) -> "_Unpaired":
        return _Unpaired(self.new, [name for name in self.new.scopes if not self._stayed(name)])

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
        gone, arrived = self._gone, self._arrived
        is_class = self.old.scopes[name].is_class
        for least, same_name in (0.5, True), (0.5 if is_class else 0.85, False):
            found = arrived.likest(gone.bodies[name], is_class, least, leaf(name) * same_name)
            if found is not None:
                rival = leaf(name) * (leaf(found) == leaf(name))
                if gone.likest(arrived.bodies[found], is_class, least, rival) == name:
                    return found
        return None


class _Unpaired:
    """The scopes that only one version has, indexed so that none is compared with all."""

    def __init__(self, side: Outline, names: list[str]) -> None:
        self.side = side
        self.bodies = {name: _body(side, name) for name in names}
        self._named: dict[str, set[str]] = defaultdict(set)
        self._holding: dict[bytes | str, set[str]] = defaultdict(set)
        for name, body in self.bodies.items():
            self._named[leaf(name)].add(name)
            for item in body:
                self._holding[item].add(name)

    def likest(self, body: Body, is_class: bool, least: float, named: str) -> str | None:
        """The one that is clearly most like `body`, among those `named` so or else among all."""
        names = self._named[named]
        if not named:
            # Any that comes within the margin shares this much of it, so one of its rarest items.
            shared = (least - MARGIN) / (2 - least + MARGIN)
            rarest = sorted(body, key=lambda item: len(self._holding[item]))
            telling = rarest[: int(len(body) * (1 - shared)) + 1]
            names = {name for item in telling for name in self._holding[item]}
        alike = (name for name in names if self.side.scopes[name].is_class == is_class)
        return clear_best(alike, lambda name: likeness(body, self.bodies[name]), least)


def _body(side: Outline, name: str) -> Body:
    """What identifies a scope apart from its name: a class's members, or a function's lines."""
    scope = side.scopes[name]
    members = set(side.owners[scope.start : scope.end]) - {name}
    if members:
        return [leaf(member) for member in members]
    heads = tuple(f"{word} {leaf(name)}".encode() for word in ("class", "def", "async def"))
    stripped = (line.strip() for line in side.text(name))
    return [line for line in stripped if line and not line.startswith(heads)]
