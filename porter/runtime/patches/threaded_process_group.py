"""The harness registers its threaded process group for the CPU and CUDA only, so the NPU is
missing from the configuration of groups in MultiThreadedTestCase. One of its threads also copies
between the tensors of all the ranks, and does not wait for their streams.
"""

import functools
import sys
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from porter.runtime.patches._test_backends import accept_npu, refuses_npu

AFTER = "torch.testing._internal.distributed.multi_threaded_pg"

probe = functools.partial(refuses_npu, "threaded")


def fix() -> None:
    accept_npu("threaded")
    collective = sys.modules[AFTER].Collective
    initialise = collective.__init__

    @functools.wraps(initialise)
    def initialise_with_waits(self: object, world_size: int, operation: Any, *others: Any) -> None:
        work = operation.work

        def work_between_waits(data: object) -> None:
            _wait_for(data)
            work(data)
            _wait_for(data)

        operation.work = work_between_waits
        initialise(self, world_size, operation, *others)

    collective.__init__ = initialise_with_waits


def _wait_for(data: object) -> None:
    for device in {each.device for each in tree_leaves(data) if getattr(each, "is_npu", False)}:
        torch.npu.synchronize(device)
