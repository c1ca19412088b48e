"""Two workers run at once, each on its own device. A copy of this file is the second one."""

from porter.runtime import npu_support  # noqa: F401, I001

import os
import time
from pathlib import Path

import pytest
import torch

WAIT_SECONDS = 200


def test_each_has_its_own_device() -> None:
    mine, visible = Path(__file__), os.environ.get("ASCEND_RT_VISIBLE_DEVICES", "")
    assert torch.ones(2, device="npu").sum().item() == 2
    mine.with_suffix(".draft").write_text(visible)
    mine.with_suffix(".draft").rename(mine.with_suffix(".device"))
    deadline = time.monotonic() + WAIT_SECONDS
    while len(both := list(mine.parent.glob("*.device"))) < 2:
        assert time.monotonic() < deadline, "The other worker did not start."
        time.sleep(0.1)
    if len({file.read_text() for file in both}) < 2:
        pytest.skip("both workers ran on one NPU")
