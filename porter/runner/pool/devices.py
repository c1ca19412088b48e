"""Which devices there are, and which tests need more than one."""

import ast
import os
import re

from porter.analysis.call_graph import CallGraph
from porter.analysis.lazy_source import UNREADABLE, LazySource
from porter.analysis.mentions import mentions, whole_words
from porter.simulator import machine
from porter.syntax.running_names import RunningNames
from porter.syntax.source import as_utf8

VISIBLE = machine.VISIBLE

# Too wide a net costs only time: a test that it catches runs with every device in sight.
_IN_SOURCE = re.compile(
    rb"device_?count|multi_?(gpu|npu|acc|device|proc)|(lt|least|most)_x_gpu|world_size"
    rb"|get_all_devices|\b(npu|cuda):[1-9{%]|(npu|cuda|device)\([1-9]\)|device=[1-9]\b"
    rb"|DTensorTestBase|FSDPTest|init_process_group|VISIBLE_DEVICES\W{0,2} ?[=:] ",
    re.IGNORECASE,
)
_IN_REASON = re.compile(
    r"(multi\w*|\d|one|two|four|single|enough|more)\W{0,3}(\w+ ){0,2}"
    r"(gpu|npu|device|accelerator|card)|(gpu|npu|device)s?[ _]count",
    re.IGNORECASE,
)
_IN_ERROR = re.compile(r"invalid device (id|ordinal|index)|\b107001\b", re.IGNORECASE)


def visible(count: int) -> list[str]:
    """The numbers of the devices that this process may use, given how many torch_npu finds."""
    allowed = os.environ.get(VISIBLE, "").replace(",", " ").split()
    return allowed[:count] or [str(device) for device in range(count)]


def most_simulated(device: str) -> int:
    """How many devices a test may get if it asks for more. 0 if the user has chosen them."""
    if device != "sim" or os.environ.get(machine.DEVICES, "").strip() or VISIBLE in os.environ:
        return 0
    return min(machine.MAX_DEVICES, machine.ranks_that_fit())


def blames_device_count(message: str, *, skipped: bool) -> bool:
    return bool((_IN_REASON if skipped else _IN_ERROR).search(message))


def mentions_several(source: bytes) -> bool:
    return bool(_IN_SOURCE.search(source))


def needing_several(text: bytes, tests: list[str]) -> set[str]:
    """The tests that speak of several devices: themselves, in their class, or through a name."""
    try:
        graph = CallGraph(source := LazySource(as_utf8(text)))
        found = list(mentions(source, (each.span() for each in _IN_SOURCE.finditer(source.data))))
        nodes = (each.path[-1] for each in found)
        aliases = {node.asname for node in nodes if isinstance(node, ast.alias) and node.asname}
        starts = [each.start for each in found] + [
            at for at, _ in whole_words(aliases, source.data)
        ]
        users = graph.users(filter(None, map(graph.holder, starts)))
    except UNREADABLE:
        return set(tests)
    names = RunningNames(source.outline)

    def is_user(test: str) -> bool:
        units = [graph.by_key[key] for key in names.definitions(test)]
        owners = {*map(graph.by_key.get, names.lineage(test)), *(unit.owner for unit in units)}
        return not users.keys().isdisjoint(units + [u for o in owners for u in graph.around(o)])

    return set(filter(is_user, tests))
