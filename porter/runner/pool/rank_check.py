"""Checks, when a test starts a process, that a fork would give what a fresh interpreter would.

A fresh one would inherit the worker as it is now. A fork has the worker as it was at its start.
"""

import ctypes
import itertools
import os
import re
import sys
from multiprocessing import spawn
from pathlib import Path
from typing import Any

from porter.runner.pool import fork_check

# No native library reads these as it is loaded, as some do with RANK and other TRITON_ variables.
# Whether Python code did so is on record.
READ_LATER = re.compile(
    r"MASTER_(ADDR|PORT)|LOCAL_RANK|(LOCAL_)?WORLD_SIZE|BACKEND|INIT_METHOD|TEMP_DIR"
    r"|TRITON_CACHE_DIR|USE_LIBUV|TORCH_DIST_INIT_BARRIER"
    r"|(TORCH_([HN]CCL(?!_STATUS)|GLOO|SYMM_MEM|FR)|NCCL|TORCHINDUCTOR|FSDP|DCP)_\w+"
)
_INHERITED = re.compile(r"^(?:Umask|[UG]id|SigBlk|SigIgn|Cpus_allowed):.*", re.MULTILINE)


class RankCheck:
    def __init__(self, file: Path) -> None:
        self._file = str(file)
        self._command = spawn.get_command_line()
        self._environment = whole_environment()
        self._settings = _inherited_settings()

    def fits(self, process: Any, command: list[str]) -> bool:
        """`process` is multiprocessing's, and `command` would start its interpreter."""
        return (
            process is not None
            and [*command[:-2], command[-1]] == [*self._command[:-2], self._command[-1]]
            and self._imports_the_file(process)
            and self._environment_fits()
            and _inherited_settings() == self._settings
        )

    def _imports_the_file(self, process: Any) -> bool:
        """Only the file is known to import torch before it does anything else."""
        # torch.multiprocessing.spawn passes the test's function as the first argument.
        for code in (process, process._target, *process._args[:1]):
            owner = getattr(code, "__self__", None) or code
            module = sys.modules.get(getattr(owner, "__module__", ""))
            if getattr(module, "__file__", None) == self._file:
                return True
        return False

    def _environment_fits(self) -> bool:
        changed = {name for name, _ in whole_environment().items() ^ self._environment.items()}
        return all(
            READ_LATER.fullmatch(name) and name not in fork_check.read_ahead
            for name in changed
            if not name.startswith(fork_check.OWN_VARIABLES)
        )


def whole_environment() -> dict[str, str]:
    """`os.environ` lacks what `os.putenv` and native code have set."""
    entries = ctypes.POINTER(ctypes.c_char_p).in_dll(ctypes.CDLL(None), "environ")
    texts = itertools.takewhile(bool, map(entries.__getitem__, itertools.count()))
    return {name: value for name, _, value in (os.fsdecode(t).partition("=") for t in texts)}


def _inherited_settings() -> tuple[object, ...]:
    status = Path("/proc/thread-self/status").read_text()
    limits = Path("/proc/self/limits").read_text()
    return _INHERITED.findall(status), limits, os.getpgid(0), os.getpriority(os.PRIO_PROCESS, 0)
