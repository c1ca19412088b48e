"""One HCCL communicator: its ranks send each other bytes through gloo on loopback."""

import contextlib
import ctypes
import itertools
import os
import shutil
import struct
import tempfile
import threading
from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

# Collectives and messages between two ranks are ordered among themselves, not with each other.
_COLLECTIVE, _MESSAGE = 0, 1
_LONGEST_CALL = 64

Parts = Mapping[int, torch.Tensor]


class CommunicatorHandle(ctypes.Structure):
    """What an HcclComm points to; see hccl.cpp."""

    _fields_ = (("name", ctypes.c_char * 128), ("destroyed", ctypes.c_bool))


def new_meeting_place() -> str:
    return tempfile.mkdtemp(prefix="porter-hccl-")


class Communicator:
    def __init__(self, place: str, rank: int, size: int, name: bytes) -> None:
        self.rank = rank
        self.ranks = range(size)
        self.handle = CommunicatorHandle(name or os.fsencode(os.path.basename(place)), False)
        options = dist.ProcessGroupGloo._Options()
        with _starting_patient_threads():
            options._devices = [dist.ProcessGroupGloo.create_device(hostname="127.0.0.1")]
        options._threads = 1
        options._timeout = _timeout()
        store = dist.FileStore(os.path.join(place, "store"))
        store.set_timeout(options._timeout)
        try:
            self._gloo = dist.ProcessGroupGloo(store, rank, size, options)
            self._refuse_shared_devices()
        finally:
            if rank == 0:  # it has heard from every rank, so they are all done with the store
                shutil.rmtree(place)

    def exchange(self, sent: Parts, got: Parts, call: str = "a collective") -> None:
        """Send and receive at once. Both map a rank, this one included, to a flat CPU tensor.

        `call` says what all ranks must agree on. If they do not, each of them raises.
        """
        self._agree(sent, got, call)
        self._transfer(sent, got)

    def _agree(self, sent: Parts, got: Parts, call: str) -> None:
        """gloo ends the process if a message has another size than its receiver expects."""
        sizes = [[_bytes(parts, peer) for peer in self.ranks] for parts in (sent, got)]
        layout = struct.Struct(f"{_LONGEST_CALL}s{2 * len(self.ranks)}q")
        mine = bytearray(layout.pack(call.encode(), *sizes[0], *sizes[1]))
        plans = [bytearray(layout.size) for _ in self.ranks]
        self._transfer(
            dict.fromkeys(self.ranks, torch.frombuffer(mine, dtype=torch.uint8)),
            {peer: torch.frombuffer(plans[peer], dtype=torch.uint8) for peer in self.ranks},
        )
        calls, *columns = zip(*map(layout.unpack, plans), strict=True)
        if len(set(calls)) > 1:
            made = (
                f"rank {rank} calls {each.rstrip(bytes(1)).decode()}"
                for rank, each in enumerate(calls)
            )
            raise ValueError(f"All ranks must make the same call, but {', '.join(made)}.")
        for sender, receiver in itertools.product(self.ranks, repeat=2):
            given, wanted = columns[receiver][sender], columns[len(self.ranks) + sender][receiver]
            if given != wanted:
                raise ValueError(
                    f"Rank {sender} sends {given} bytes, but rank {receiver} expects {wanted}. "
                    "Give the tensors of all ranks the same size and dtype."
                )

    def _transfer(self, sent: Parts, got: Parts) -> None:
        # In-place collectives receive into the memory that they send from.
        sent = {peer: data.clone() for peer, data in sent.items()}
        pending = [
            start([data], peer, _COLLECTIVE)
            for start, parts in ((self._gloo.recv, got), (self._gloo.send, sent))
            for peer, data in parts.items()
            if peer != self.rank and data.numel()
        ]
        if self.rank in got:
            got[self.rank].view(torch.uint8).copy_(sent[self.rank].view(torch.uint8))
        for work in pending:
            work.wait()

    def send(self, data: torch.Tensor, peer: int) -> None:
        """Return without waiting for the peer, as a stream would."""
        work = self._gloo.send([data.clone()], peer, _MESSAGE)
        # Not a daemon, so that the process stays until the peer has its message.
        threading.Thread(target=self._deliver, args=(work,), daemon=False).start()

    def receive(self, data: torch.Tensor, peer: int) -> Any:
        return self._gloo.recv([data], peer, _MESSAGE)

    def _deliver(self, work: Any) -> None:
        """A method, so that the thread keeps the connection alive."""
        work.wait()

    def _refuse_shared_devices(self) -> None:
        """A test that forgets to give each rank its own device must not pass here only."""
        index = torch.npu.current_device()
        visible = os.environ.get("ASCEND_RT_VISIBLE_DEVICES")
        mine = torch.tensor([int(visible.split(",")[index]) if visible else index])
        devices = mine.new_empty(len(self.ranks))
        self._transfer(dict.fromkeys(self.ranks, mine), dict(enumerate(devices.split(1))))
        if len(devices.unique()) < len(self.ranks):
            raise ValueError(
                f"Each rank needs an NPU of its own, but the ranks use NPUs {devices.tolist()}. "
                "Call torch.npu.set_device(rank) first."
            )


@contextlib.contextmanager
def _starting_patient_threads() -> Iterator[None]:
    """gloo's thread spins while a sender holds its lock, so it must not take the sender's CPU."""
    with contextlib.ExitStack() as afterwards:
        with contextlib.suppress(OSError):  # a sandbox may refuse, which costs only time
            if os.sched_getscheduler(0) == os.SCHED_OTHER:
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
                afterwards.callback(os.sched_setscheduler, 0, os.SCHED_OTHER, os.sched_param(0))
        yield


def _bytes(parts: Parts, peer: int) -> int:
    return parts[peer].nbytes if peer in parts else 0


def _timeout() -> timedelta:
    """Shorter by default than the harness's limit on a test, so that the cause is reported."""
    return timedelta(seconds=int(os.environ.get("HCCL_EXEC_TIMEOUT") or 0) or 180)
