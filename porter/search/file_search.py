"""Follows the uses of an API in one file to its tests, and to the helpers that it exports."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct, field

from porter.analysis.call_graph import CallGraph, Unit
from porter.analysis.lazy_source import UNREADABLE, LazySource, collector_paused
from porter.analysis.mentions import whole_words
from porter.analysis.values import Name, Values
from porter.search.query import Query
from porter.search.uses import ApiUses, Use
from porter.syntax.source import as_utf8
from porter.syntax.test_ids import join_id


class FileUses(Struct):
    # Each test with the name of its definition.
    tests: dict[str, tuple[str, Use]] = field(default_factory=dict)
    exported: list[tuple[Name, Use]] = field(default_factory=list)
    is_readable: bool = True

    def add(self, more: "FileUses") -> None:
        self.is_readable &= more.is_readable
        for test, found in more.tests.items():
            if test not in self.tests or found[1].doubt < self.tests[test][1].doubt:
                self.tests[test] = found


@collector_paused()
def search_file(path: str, text: bytes, asked: dict[Query, Use]) -> FileUses | None:
    """`asked` has the API, or helpers of other files with their use of it. None if none is used."""
    try:
        utf8 = as_utf8(text)
        words = whole_words({word for query in asked for word in query.words}, utf8)
        return _search(path, CallGraph(LazySource(utf8, words)), asked) if words else None
    except UNREADABLE:
        return FileUses(is_readable=False)


def _search(path: str, graph: CallGraph, asked: dict[Query, Use]) -> FileUses | None:
    found, values = FileUses(), Values(graph)
    direct: dict[Use, list[Unit | None]] = defaultdict(list)
    for query, origin in asked.items():
        uses = ApiUses(graph, values, query)
        for unit, doubt in uses.units().items():
            direct[origin._replace(doubt=max(doubt, origin.doubt))].append(unit)
        if path.endswith("/__init__.py"):  # a package hands on what it imports
            found.exported += [((name,), origin) for name in sorted(uses.aliases)]
    users: dict[Unit, Use] = {}
    for doubt in sorted({use.doubt for use in direct}):
        start = {u: use for use, units in direct.items() if use.doubt == doubt for u in units if u}
        for unit, used in graph.users(start).items():
            users.setdefault(unit, Use(doubt, used.name) if used else start[unit])
    found.tests = dict(_tests(graph, users))
    found.exported += _exported(users)
    return found if direct or found.exported else None


def _tests(graph: CallGraph, users: dict[Unit, Use]) -> Iterator[tuple[str, tuple[str, Use]]]:
    """Each test under each class that runs it. A mixin runs none, but its subclasses do."""
    for owner in None, *(each for each in graph.members(None) if each.is_class):
        if owner and _is_mixin(owner, graph):
            continue
        # A fixture of a class is among the users of that class already.
        shared = [
            users[each] if each.is_class else Use(users[each].doubt, each.name)
            for each in graph.around(owner)
            if each in users
        ]
        for test in graph.members(owner):
            if test.is_test and (uses := [users[test], *shared] if test in users else shared):
                name = join_id(owner.name if owner else "", test.name)
                yield name, (test.key, min(uses, key=lambda use: use.doubt))


def _is_mixin(owner: Unit, graph: CallGraph) -> bool:
    has_no_base = graph.source.outline.scopes[owner.key].bases in ((), ("object",))
    return has_no_base and bool(graph.subclasses[owner]) and not owner.name.startswith("Test")


def _exported(users: dict[Unit, Use]) -> Iterator[tuple[Name, Use]]:
    """The helpers and classes that another file could import."""
    for unit, use in users.items():
        if not unit.is_test and not (unit.owner and unit.owner.owner):
            prefix = (unit.owner.name,) if unit.owner else ()
            yield from (((*prefix, name), use) for name in unit.names)
