"""Finds an item of an old list in a new list, where equal items are told apart by neighbours."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from itertools import pairwise
from operator import ge

from porter.patching.scope_matching import ALIKE

CONTEXT = 30  # the most neighbours that are compared on each side, which keeps the work linear
MOST_TWINS = 200  # more equal statements than this in one changed block are not told apart

SAME_LINES = "the same lines changed"
MOVED = "an equal statement is in another place now, and it may not be the same one"
TWINS = "there are several statements like it, and porter cannot tell which one it is for"


class Unmatched(Exception):
    """There is no sure counterpart. The message is the cause of the conflict."""


class SequenceMatching:
    """An old and a new list, whose items are told apart by their keys and their neighbours."""

    def __init__(
        self, keys: Sequence[Sequence[Hashable]], labels: Sequence[Sequence[Hashable]]
    ) -> None:
        self.keys = keys
        self.labels = labels  # what is compared of a neighbour
        self.is_unchanged = labels[0] == labels[1]
        self.places: list[dict[Hashable, list[int]]] = [defaultdict(list), defaultdict(list)]
        for places, side in zip(self.places, keys, strict=True):
            for at, key in enumerate(side):
                places[key].append(at)

    def agreement(self, old: int, new: int) -> tuple[int, int]:
        """How many neighbours are equal before and after. An end of the list counts as one."""
        return self._run(old, new, -1), self._run(old, new, 1)

    def _run(self, old: int, new: int, step: int) -> int:
        ours, theirs = self.labels
        for count in range(CONTEXT):
            old, new = old + step, new + step
            inside = 0 <= old < len(ours), 0 <= new < len(theirs)
            if not all(inside):
                return count if any(inside) else count + 1
            if ours[old] != theirs[new]:
                return count
        return CONTEXT

    def _may_be_replaced(self, old: int, new: int) -> bool:
        """Whether an item is in a new place, while something else has taken its old place.

        Upstream may then have changed it, and written an equal one for another purpose.
        """
        ours, theirs = ([None, *side, None] for side in self.keys)
        above, below = ours[old], ours[old + 2]
        if (above and above == theirs[new]) or (below and below == theirs[new + 2]):
            return False
        if (above, below) in pairwise(theirs):
            return False
        return any(
            (places[0] < old) != (self.places[1][key][0] < new)
            for key, places in self.places[0].items()
            if len(places) == len(self.places[1].get(key, ())) == 1
        )

    def match(self, old: int, inside: Callable[[int, int], float] | None = None) -> int:
        """The new index of an old item. `inside` says how alike the bodies of two blocks are."""
        if self.is_unchanged:
            return old
        olds, news = (places[self.keys[0][old]] for places in self.places)
        if not news:
            raise Unmatched(SAME_LINES)
        if len(olds) == len(news) == 1:
            if self._may_be_replaced(old, news[0]):
                raise Unmatched(MOVED)
            return news[0]
        return self._among_twins(old, olds, news, inside)

    def _among_twins(
        self, old: int, olds: list[int], news: list[int], inside: Callable[[int, int], float] | None
    ) -> int:
        if max(len(olds), len(news)) > MOST_TWINS:
            raise Unmatched(TWINS)

        def evidence(old: int, new: int) -> tuple[float, ...]:
            return *self.agreement(old, new), inside(old, new) if inside else 0

        found = {new: evidence(old, new) for new in news}
        new = max(news, key=lambda new: (found[new][2] == 1, found[new]))
        rivals = [found[other] for other in news if other != new]
        rivals += [evidence(other, new) for other in olds if other != old]
        before, after, body = best = found[new]
        if body == 1 and all(rival[2] <= ALIKE for rival in rivals):
            return new
        in_order = len(olds) == len(news) and olds.index(old) == news.index(new)
        signs = (before > 0) + (after > 0) + (body >= ALIKE)
        beaten = (rival != best and all(map(ge, best, rival)) for rival in rivals)
        if signs < (1 if in_order else 2) or not all(beaten):
            raise Unmatched(TWINS)
        return new
