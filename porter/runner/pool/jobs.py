"""What a run is to do: its files, the tests chosen in each, and its shard of them."""

import hashlib
import re
from collections import deque
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path

from porter.errors import PorterError

# Files that hold thousands of tests: a shard that got a whole one would end long after the rest.
_MULTIPLIED = re.compile(rb"^\s*@(ops|modules|optims)\(", re.MULTILINE)
_LARGE = 100_000


@dataclass(frozen=True)
class Shard:
    number: int = 1
    count: int = 1

    @classmethod
    def parse(cls, text: str) -> "Shard":
        found = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise PorterError(f"{text!r} is no shard. Write I/N with I from 1 to N: `--shard 2/4`.")
        return cls(int(found[1]), int(found[2]))

    def holds(self, test_id: str) -> bool:
        """By name alone, because machines with other cards may collect other tests."""
        digest = hashlib.sha256(test_id.encode(errors="replace")).digest()
        return int.from_bytes(digest[:8], "big") % self.count == self.number - 1


@dataclass(eq=False)
class Job:
    """One file, through both passes."""

    path: str
    wanted: list[str]  # `Class` or `Class::test`; none for the whole file
    shard: Shard
    settled: set[str] = field(default_factory=set)
    needs_all_cards: bool = False
    # Of the present pass:
    queue: deque[str] | None = None  # None until a worker has imported the file
    shareable: bool = True
    import_seconds: float = 0.0
    test_seconds: float = 0.0

    def choose(self, tests: list[str]) -> tuple[list[str], list[str]]:
        """The tests that are still to run, and a complaint for each name that matches none."""
        chosen = set() if self.wanted else set(tests)
        complaints = []
        for name in self.wanted:
            matches = [test for test in tests if f"{test}::".startswith((f"{name}::", f"{name}["))]
            matches = matches or [test for test in tests if _instantiates(test, name)]
            chosen.update(matches)
            if not matches:
                near = " or ".join(get_close_matches(name, tests))
                advice = f"Did you mean {near}?" if near else "`--collect-only` lists the tests."
                complaints.append(f"{self.path} has no test {name}. {advice}")
        chosen -= self.settled
        mine = [t for t in tests if t in chosen and self.shard.holds(f"{self.path}::{t}")]
        return mine, complaints


def _instantiates(test: str, name: str) -> bool:
    """TestFoo::test_add, as the source has it, runs as TestFooNPU::test_add_npu_float32."""
    owner, _, method = name.partition("::")
    pattern = rf"{re.escape(owner)}(CPU|NPU|META)?::{re.escape(method + '_') if method else ''}"
    return bool(re.match(pattern, test + "_"))


def plan_jobs(generated: Path, files: dict[str, list[str]], shard: Shard) -> list[Job]:
    """This shard's jobs, the largest first. A small file goes whole: one shard imports it."""
    sources = {path: (generated / path).read_bytes() for path in sorted(files)}
    large = {p for p, text in sources.items() if len(text) > _LARGE or _MULTIPLIED.search(text)}
    whole = [path for path in sources if path not in large]
    if len(whole) < 2 * shard.count:
        large, whole = set(sources), []
    planned = [Job(path, files[path], shard) for path in large]
    planned += [Job(path, files[path], Shard()) for path in whole[shard.number - 1 :: shard.count]]
    return sorted(planned, key=lambda job: (-len(sources[job.path]), job.path))
