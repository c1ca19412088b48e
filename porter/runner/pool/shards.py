"""Splits a run into shards. Every machine must work out the same split from the same inputs."""

import hashlib
import re
import statistics
from collections import defaultdict
from dataclasses import dataclass, field, replace

from porter.errors import PorterError
from porter.results.outcomes import Result

# Files that hold thousands of tests: a shard that got a whole one would end long after the rest.
_MULTIPLIED = re.compile(rb"^\s*@(ops|modules|optims)\(", re.MULTILINE)
_LARGE = 100_000
_SECONDS_TO_LOAD_A_FILE = 0.5


@dataclass(frozen=True)
class Shard:
    number: int = 1
    count: int = 1
    dealt: dict[str, int] = field(default_factory=dict)  # test ids with a recorded time

    @classmethod
    def parse(cls, text: str) -> "Shard":
        found = re.fullmatch(r"\s*(\d{1,4})\s*/\s*(\d{1,4})\s*", text)
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise PorterError(f"{text!r} is no shard. Write I/N with I from 1 to N: `--shard 2/4`.")
        return cls(int(found[1]), int(found[2]))

    def holds(self, test_id: str) -> bool:
        """By name alone, because machines with other devices may collect other tests."""
        if test_id in self.dealt:
            return self.dealt[test_id] == self.number
        digest = hashlib.sha256(test_id.encode(errors="replace")).digest()
        return int.from_bytes(digest[:8], "big") % self.count == self.number - 1


def split(
    sources: dict[str, bytes], shard: Shard, earlier: list[Result]
) -> tuple[dict[str, Shard], str]:
    """This shard's files, each with its part of that file, and a digest of the whole split.

    A short file goes whole, so that only one shard imports it.
    """
    times: dict[str, dict[str, float]] = defaultdict(dict)
    for result in earlier:
        if result.file in sources and result.test:
            times[result.file][result.id] = max(result.seconds, 0.001)
    seconds = {path: _SECONDS_TO_LOAD_A_FILE + sum(times[path].values()) for path in times}
    long_file = sum(seconds.values()) / shard.count / 4
    divided = {path for path, total in seconds.items() if total > long_file}
    for path in sources.keys() - seconds.keys():
        if len(sources[path]) > _LARGE or _MULTIPLIED.search(sources[path]):
            divided.add(path)
    if not seconds and len(sources) - len(divided) < 2 * shard.count:
        divided = set(sources)

    usual = statistics.median(seconds.values()) if seconds else 1.0
    units = {path: seconds.get(path, usual) for path in sources.keys() - divided}
    for path in divided & times.keys():
        units |= times[path]
    dealt = _deal(units, shard.count)
    mine = {path: replace(shard, dealt=dealt) for path in divided}
    mine |= {path: Shard() for path in sources.keys() - divided if dealt[path] == shard.number}
    plan = repr((sorted(divided), sorted(dealt.items()))).encode(errors="replace")
    return mine, hashlib.sha256(plan).hexdigest()[:12]


def _deal(seconds: dict[str, float], count: int) -> dict[str, int]:
    """The longest first, each to the shard that has the least so far."""
    loads = dict.fromkeys(range(1, count + 1), 0.0)
    dealt = {}
    for name in sorted(seconds, key=lambda name: (-seconds[name], name)):
        dealt[name] = min(loads, key=loads.__getitem__)
        loads[dealt[name]] += seconds[name]
    return dealt
