"""A process that has imported torch_npu can be forked, and its forks can use the device."""

from porter.runtime import npu_support  # noqa: F401, I001

import multiprocessing
import os
import sys

import torch

# In a fork, torch was there before the import of this file began.
IS_A_FORK = list(sys.modules).index("torch") < list(sys.modules).index(__name__)


def _add() -> None:
    assert (torch.ones(2, device="npu") + 1).tolist() == [2, 2]


def test_a_fork_of_a_test_uses_the_device() -> None:
    child = multiprocessing.get_context("fork").Process(target=_add)
    child.start()
    child.join()
    assert child.exitcode == 0
    _add()


def test_a_planted_crash_is_seen() -> None:
    _add()
    os.kill(os.getpid(), 9)


def test_a_forked_worker_goes_on_after_the_crash() -> None:
    _add()
    assert IS_A_FORK, "Workers cannot be forked here. Tests still run, but start more slowly."
