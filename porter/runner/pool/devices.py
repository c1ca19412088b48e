"""Which devices there are, and which tests need more than one."""

import os
import re

from porter.runner.source_tests import SourceTests

VISIBLE = "ASCEND_RT_VISIBLE_DEVICES"

# Too wide a net costs only time: a test that it catches runs with every device in sight.
_IN_SOURCE = re.compile(
    r"device_?count|multi_?(gpu|npu|acc|device|proc)|(lt|least|most)_x_gpu|world_size"
    r"|get_all_devices|\b(npu|cuda):[1-9{%]|(npu|cuda|device)\([1-9]\)|device=[1-9]\b"
    r"|DTensorTestBase|FSDPTest|init_process_group|VISIBLE_DEVICES\W{0,2} ?[=:] ",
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


def blames_device_count(message: str, *, skipped: bool) -> bool:
    return bool((_IN_REASON if skipped else _IN_ERROR).search(message))


def mentions_several(source: str) -> bool:
    return bool(_IN_SOURCE.search(source))


def needing_several(source: SourceTests, tests: list[str]) -> set[str]:
    """The tests that speak of several devices: themselves, in their class, or through a name."""
    start = [each for each in source.definitions if mentions_several(each.text)]
    return set(filter(source.users_of(start), tests))
