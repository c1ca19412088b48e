"""One file of a run: the tests that are chosen in it, and how far they have come."""

from collections import deque
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path

from porter.runner import preloads
from porter.runner.pool.shards import Shard
from porter.syntax.outline import outline
from porter.syntax.running_names import RunningNames
from porter.syntax.test_ids import join_id

AT_EXIT = "(exit)"  # stands for a test, in the result of a crash after the last one


@dataclass(eq=False)
class Job:
    folder: Path
    path: str  # in that folder
    wanted: list[str] = field(default_factory=list)  # `Class` or `Class::test`; none for all
    only: tuple[str, ...] = ()  # the tests that are ported, if not all are
    # Each gets the collected tests with their origins, and returns those that may run.
    filters: list[Callable[[Mapping[str, str]], Collection[str]]] = field(default_factory=list)
    is_unchanged: bool = False  # it is imported only to look for the tests of a known failure
    first: set[str] = field(default_factory=set)  # tests to run before the others
    shard: Shard = field(default_factory=Shard)
    expected_seconds: float = 1.0
    is_timed: bool = False  # `expected_seconds` is from an earlier run of the same tests
    # Of the run so far:
    origins: dict[str, str] = field(default_factory=dict)
    chosen: set[str] | None = None  # None until a worker has imported the file
    settled: set[str] = field(default_factory=set)
    needs_all_devices: bool = False
    devices_wanted: dict[str, int] = field(default_factory=dict)  # by tests that wait for more
    tests_that_ran: int = 0  # and were not skipped
    test_seconds: float = 0.0
    running_seconds: float = 0.0  # of the tests that have not ended
    import_seconds: float = 0.0
    done: bool = False
    # Of the present pass:
    queue: deque[str] | None = None
    shareable: bool = True

    @property
    def file(self) -> Path:
        return self.folder / self.path

    @cached_property
    def source(self) -> bytes:
        return self.file.read_bytes()

    @cached_property
    def _names(self) -> RunningNames:
        return RunningNames(outline(self.source))

    @cached_property
    def preloads(self) -> tuple[str, ...]:
        return preloads.of_file(self.file, self.folder)

    @property
    def may_start_ranks(self) -> bool:
        """Other files keep fresh interpreters, since many test how a process starts."""
        return "distributed/" in self.path or b"distributed" in self.source

    @property
    def seconds_in_tests(self) -> float:
        return self.test_seconds + self.running_seconds

    @property
    def is_whole_file(self) -> bool:
        return not (self.wanted or self.filters or self.shard.count > 1)

    @property
    def fraction_done(self) -> float:
        if self.done:
            return 1.0
        return min(1.0, len(self.settled) / len(self.chosen)) if self.chosen else 0.0

    def choose(self, origins: dict[str, str]) -> tuple[list[str], list[str]]:
        """The tests that are still to run, and a complaint for each name that matches none."""
        self.origins |= origins
        names, tests = self.wanted or self.only, list(origins)
        named = set() if names else set(tests)
        complaints = []
        for name in names:
            matches = [name] if name in origins else self._names.select(name, tests)
            named.update(matches)
            if self.wanted and not matches:
                near = " or ".join(get_close_matches(name, tests))
                advice = f"Did you mean {near}?" if near else "`--collect-only` lists the tests."
                complaints.append(f"{self.path} has no test {name}. {advice}")
        named = named.intersection(*(keep(origins) for keep in self.filters))
        mine = [t for t in tests if t in named and self.shard.holds(join_id(self.path, t))]
        self.chosen = {*(self.chosen or ()), *mine}
        mine.sort(key=lambda test: test not in self.first)
        return [test for test in mine if test not in self.settled], complaints
