"""Keeps ranks on hardware away from what HCCL still holds for other runs and for killed ranks."""

import contextlib
import fcntl
import functools
import os
import re
import socket
import sys
import tempfile
import time
from multiprocessing.util import Finalize
from pathlib import Path
from typing import Any

from porter.runtime import chip

BASE_PORT = "HCCL_IF_BASE_PORT"
HOST_PORTS = "HCCL_HOST_SOCKET_PORT_RANGE"
NPU_PORTS = "HCCL_NPU_SOCKET_PORT_RANGE"
# HCCL takes up to 32 ports from the base. Linux gives those below 61000 to outgoing connections.
_PORTS = 32
_BASES = range(61024, 65504, _PORTS)
_ONE_NPU_PORT = re.compile(r"Ascend(310.*|910(Premium|Pro)?[AB])")  # chips without NPU_PORTS
# What CANN asks for, in its advice on the error EJ0001.
SECONDS_AFTER_A_KILL = 10
_claims: list[int] = []  # file descriptors


def choose_ports() -> None:
    """Give this process and its children ports of their own, unless the user has chosen some."""
    is_chosen = os.environ.get(BASE_PORT) or os.environ.get(HOST_PORTS)
    if not is_chosen and (base := next(filter(_claim, _BASES), None)):
        os.environ[BASE_PORT] = str(base)
    if not os.environ.get(NPU_PORTS) and not _ONE_NPU_PORT.fullmatch(chip.of_this_machine().name):
        os.environ[NPU_PORTS] = "auto"


def _claim(base: int) -> bool:
    """The claim is an abstract socket's name. As with a port, all users share it, and it is free
    again when the process ends.
    """
    claim = socket.socket(socket.AF_UNIX)
    try:
        claim.bind(f"\0porter-hccl-{base}")
        for port in range(base, base + _PORTS):
            with socket.socket() as trial:
                trial.bind(("", port))
    except OSError:
        claim.close()
        return False
    _claims.append(claim.detach())
    return True


def wait_for_killed_ranks() -> None:
    """From now on, a process waits before its first HCCL group if a rank has just been killed.

    Each rank holds a lock on a file, which it removes when it ends in order. So a file with no
    lock tells of a kill or a crash, whether the pool, torch's harness or a test caused it.
    """
    bindings = getattr(sys.modules["torch_npu"]._C, "_distributed_c10d", None)
    if (group := getattr(bindings, "ProcessGroupHCCL", None)) is None:
        return
    create = group.__init__

    @functools.wraps(create)
    def create_when_free(*arguments: Any, **keywords: Any) -> None:
        with contextlib.suppress(OSError):
            _become_a_rank(os.getpid())
        create(*arguments, **keywords)

    group.__init__ = create_when_free


@functools.cache
def _become_a_rank(pid: int) -> None:
    folder = Path(tempfile.gettempdir(), f"porter-ranks-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    if killed := list(filter(_is_abandoned, folder.glob("*.rank"))):
        print("porter: waiting for CANN to free what a killed rank held", file=sys.stderr)
        time.sleep(SECONDS_AFTER_A_KILL)
        for file in killed:
            file.unlink(missing_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=folder)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    own = Path(draft).rename(f"{draft}.rank")
    # Unlike atexit, this also runs at the end of a process that multiprocessing has forked.
    Finalize(None, own.unlink, kwargs={"missing_ok": True}, exitpriority=0)


def _is_abandoned(file: Path) -> bool:
    with contextlib.suppress(OSError), file.open() as opened:
        fcntl.flock(opened, fcntl.LOCK_SH | fcntl.LOCK_NB)
        return file.exists()  # its rank may have just ended
    return False
