"""The simulated machine, as the environment describes it."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from porter.errors import PorterError

MAX_DEVICES = 16  # torch_npu's own limit
DEVICES = "PORTER_SIM_DEVICES"
VISIBLE = "ASCEND_RT_VISIBLE_DEVICES"
_MEMORY_OF_A_RANK = 1 << 30  # a process that has imported torch, and a small model
DEFAULT_MEMORY = 4 << 30
LEAST_MEMORY = 32 << 20  # torch_npu's allocator takes 2 MiB and 20 MiB at a time

# A family's name stands for one of its chips.
_CHIPS = {"910A": "Ascend910A", "A2": "Ascend910B1", "A3": "Ascend910_9391", "310P": "Ascend310P3"}
_FAMILIES = {
    "910A": r"Ascend910(Premium|Pro)?[AB]",
    "A2": r"Ascend910B\d.*",
    "A3": r"Ascend910_93\d+",
    "310P": r"Ascend310P\d",
}


@dataclass(frozen=True)
class SimulatedMachine:
    devices: int
    chip: str
    memory: int
    """Of each device, in bytes."""
    predicts_refusals: bool
    finds_races: bool
    uses_triton: bool

    @property
    def family(self) -> str:
        """As the table of operator limits names it. For other chips, the chip's own name."""
        found = (name for name, chips in _FAMILIES.items() if re.fullmatch(chips, self.chip))
        return next(found, self.chip)


def from_environment() -> SimulatedMachine:
    switches = map(_is_on, ("PORTER_SIM_LIMITS", "PORTER_SIM_RACES", "PORTER_SIM_TRITON"))
    return SimulatedMachine(_devices(), _chip(), _memory(), *switches)


def ranks_that_fit() -> int:
    """How many processes, each with a device, the host can hold at once."""
    return _host_memory() // _MEMORY_OF_A_RANK


def _setting(name: str) -> str:
    return os.environ.get(name, "").strip()


def _devices() -> int:
    text = _setting(DEVICES) or "2"
    if not re.fullmatch(r"[0-9]{1,2}", text) or not 1 <= int(text) <= MAX_DEVICES:
        raise PorterError(
            f"PORTER_SIM_DEVICES is {text!r}. Set it to a number from 1 to {MAX_DEVICES}."
        )
    return int(text)


def _chip() -> str:
    text = _setting("PORTER_SIM_CHIP") or "A2"
    return _CHIPS.get(text.upper(), text)


def _is_on(name: str) -> bool:
    text = _setting(name) or "on"
    if text.lower() not in ("on", "off"):
        raise PorterError(f"{name} is {text!r}. Set it to on or off.")
    return text.lower() == "on"


def _memory() -> int:
    text = _setting("PORTER_SIM_MEMORY")
    if not text:
        # Two full devices, and a result on its way to one of them, must fit in the host.
        return min(DEFAULT_MEMORY, _host_memory() // 4)
    size = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?) *(?:([KMGT])I?)?B?", text.upper())
    memory = int(float(size[1]) * 1024 ** " KMGT".index(size[2] or " ")) if size else 0
    if not LEAST_MEMORY <= memory < 1 << 50:
        raise PorterError(
            f"PORTER_SIM_MEMORY is {text!r}. Set it to the memory of one device, "
            f"such as 512M or 8G, and at least {LEAST_MEMORY >> 20}M."
        )
    return memory


def _host_memory() -> int:
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    try:
        return min(physical, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    except (OSError, ValueError):  # not in a container, or in one without a limit
        return physical
