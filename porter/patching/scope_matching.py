"""Finds what became of a class or a test in a new version of its file.

Tests look alike, and upstream renames them, copies them and uses their old names again. So a
name alone proves nothing, and a test whose successor is in doubt has none.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import cache, cached_property

from porter.syntax.blocks import Statement
from porter.syntax.outline import Outline
from porter.syntax.test_ids import leaf, parent, with_parent

MARGIN = 0.1  # by which the best candidate must beat the next one
ALIKE = 0.5
RENAMED = 0.85  # a function with another name must be this much alike
REWORDED = 0.7  # of the words, for a function that has few of its statements left
Content = tuple[bytes, ...]


def likeness(old: Iterable[object], new: Iterable[object]) -> float:
    """The share of items that both have, from 0 to 1."""
    ours, theirs = Counter(old), Counter(new)
    return 2 * (ours & theirs).total() / max(1, ours.total() + theirs.total())


def clear_best(scores: Mapping[str, float], least: float) -> str | None:
    """The name that scores at least `least` and stands well above every other."""
    ranked = sorted(((score, name) for name, score in scores.items()), reverse=True)
    (best, name), (second, _), *_ = *ranked, (0.0, ""), (0.0, "")
    return name if best >= least and best - second >= MARGIN else None


class LikenessIndex:
    """Finds the texts that are most like a given one, without comparing it with them all."""

    COMMON = 50  # an item that more texts have does not tell them apart
    FEW = 8

    def __init__(self, contents: dict[str, Content]) -> None:
        self._equal: dict[Content, list[str]] = defaultdict(list)
        self._holding: dict[bytes, list[str]] = defaultdict(list)
        for name, content in contents.items():
            self._equal[content].append(name)
            for item in dict.fromkeys(content):
                self._holding[item].append(name)

    def equal(self, content: Content) -> list[str]:
        return self._equal.get(content, [])

    def candidates(self, content: Content) -> set[str]:
        """The equal texts, those that share most of its rare items, and a few with common ones."""
        holders = [self._holding.get(item, []) for item in dict.fromkeys(content)]
        votes = Counter(name for names in holders if len(names) <= self.COMMON for name in names)
        common = min((names for names in holders if len(names) > self.COMMON), key=len, default=[])
        best = (name for name, _ in votes.most_common(self.FEW))
        return {*self.equal(content)[: self.FEW], *best, *common[: self.FEW]}


class _Version:
    """The scopes of one version of the file."""

    def __init__(self, outline: Outline, other: Outline) -> None:
        self.outline, self.other, self.scopes = outline, other, outline.scopes
        self.parts = cache(self._parts)

    def content(self, name: str) -> Content:
        """What identifies a scope apart from its name: its members, or its statements."""
        decorators, body = self.parts(name)
        return decorators + body

    def _parts(self, name: str) -> tuple[Content, Content]:
        """The content in two parts. Only the second counts for how much is left of a scope."""
        scope = self.scopes[name]
        if members := self.outline.members(name):
            # The text tells a class from a copy that has the same members.
            text = b"".join(self.outline.lines[scope.body : scope.end])
            text += " ".join(scope.bases).encode()
            return (text,), tuple(leaf(each.name).encode() for each in members)
        found = (Statement(self.outline.lines, *span) for span in self.outline.statements({}, name))
        code = [each for each in found if each.head and not each.is_comment]
        decorators = tuple(each.code for each in code if each.start < scope.line)
        return decorators, tuple(each.code for each in code if each.start > scope.line)

    @cached_property
    def changed(self) -> LikenessIndex:
        """The scopes that the other version does not have with the same name and text."""
        ours, theirs = self.outline, self.other
        names = (n for n in self.scopes if n not in theirs.scopes or ours.text(n) != theirs.text(n))
        return LikenessIndex({name: self.content(name) for name in names if name})

    @cached_property
    def by_own_name(self) -> dict[str, list[str]]:
        names = defaultdict(list)
        for name in self.scopes:
            names[leaf(name)].append(name)
        return names


def _score(ours: Content, theirs: Content) -> float:
    """The likeness, where the same statements in another order are a little less alike."""
    return 1.0 if ours == theirs else min(0.999, likeness(ours, theirs))


class ScopeMatching:
    """With `same_upstream`, only the rules changed the file, and they rename no test."""

    def __init__(self, old: Outline, new: Outline, same_upstream: bool = False) -> None:
        self.old, self.new = _Version(old, new), _Version(new, old)
        self.same_upstream = same_upstream
        self.counterpart = cache(self._counterpart)
        names = self.old.scopes.keys() ^ self.new.scopes.keys()
        self._renumbered = {name.rpartition("#")[0] for name in names if "#" in name}

    def _counterpart(self, name: str) -> str | None:
        """The new name of an old scope, or of one that a hand edit added to an old class."""
        if not name:
            return ""
        outer = self.counterpart(parent(name))
        expected = None if outer is None else with_parent(name, outer)
        if name not in self.old.scopes:
            return expected
        if expected in self.new.scopes and name.partition("#")[0] not in self._renumbered:
            if self.same_upstream:
                return expected
            if self._is_alike(name, expected):
                return None if self._has_rival(name, expected) else expected
        is_class = self.old.scopes[name].is_class
        for least, same_name in (ALIKE, True), (ALIKE if is_class else RENAMED, False):
            found = self._best(name, self.old, self.new, least, same_name)
            # Under a name that another test had, it could as well be that test, changed.
            if (
                found
                and found in self.old.scopes
                and found.partition("#")[0] != name.partition("#")[0]
            ):
                return None
            if found and self._best(found, self.new, self.old, least, same_name) == name:
                return found
        return None

    def _is_alike(self, old_name: str, new_name: str) -> bool:
        """Whether enough is left for two scopes of one name to be the same scope."""
        if self.old.scopes[old_name].is_class != self.new.scopes[new_name].is_class:
            return False
        old, new = self.old.parts(old_name)[1], self.new.parts(new_name)[1]
        shared = (Counter(old) & Counter(new)).total()
        if shared >= ALIKE * len(old) or shared > ALIKE * len(new):
            return True
        return likeness(*(re.findall(rb"\w+", b" ".join(side)) for side in (old, new))) >= REWORDED

    def _has_rival(self, old_name: str, new_name: str) -> bool:
        """Whether either of the two is more like some third scope."""
        score = _score(self.old.content(old_name), self.new.content(new_name))
        if score == 1:
            return False
        for name, side, other in (old_name, self.old, self.new), (new_name, self.new, self.old):
            content = side.content(name)
            for rival in other.changed.candidates(content):
                found = _score(content, other.content(rival))
                if found > score and found >= ALIKE and not _stayed(rival, other, side, found):
                    return True
        return False

    def _best(
        self, name: str, side: _Version, other: _Version, least: float, same_name: bool
    ) -> str | None:
        """The scope on the `other` side that is clearly most like this one."""
        content, is_class = side.content(name), side.scopes[name].is_class
        names: Iterable[str] = (
            other.by_own_name.get(leaf(name), ())
            if same_name
            else other.changed.candidates(content)
        )
        scores = {
            each: _score(content, other.content(each))
            for each in names
            if each and other.scopes[each].is_class == is_class
        }
        free = {n: s for n, s in scores.items() if n == name or not _stayed(n, other, side, s)}
        return clear_best(free, least)


def _stayed(name: str, side: _Version, other: _Version, score: float) -> bool:
    """Whether the scope of the same name on the other side is at least this much like it."""
    return name in other.scopes and _score(side.content(name), other.content(name)) >= score
