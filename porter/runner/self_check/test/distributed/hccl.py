"""Two ranks start with the layer, and talk over HCCL."""

from porter.runtime import npu_support  # noqa: F401, I001

from pathlib import Path

import pytest
import torch
import torch.distributed as dist


def _rank(rank: int, store: str) -> None:
    torch.npu.set_device(rank)
    dist.init_process_group("hccl", init_method=f"file://{store}", rank=rank, world_size=2)
    total = torch.full((4,), rank + 1.0, device="npu")
    dist.all_reduce(total)
    assert total.tolist() == [3] * 4
    dist.destroy_process_group()


def test_two_ranks_all_reduce(tmp_path: Path) -> None:
    if torch.npu.device_count() < 2:
        pytest.skip("only one NPU is visible")
    torch.multiprocessing.spawn(_rank, (str(tmp_path / "store"),), nprocs=2)
