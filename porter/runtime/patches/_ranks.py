"""What the patches of the harness's multi-process test bases share."""

from collections.abc import Callable
from types import SimpleNamespace
from unittest import mock


def leaves_device_unset(init_pg: Callable[..., None], **arguments: object) -> str | None:
    """Run a base's `init_pg` for hccl, with the group and the choice of device left undone."""
    case = SimpleNamespace(rank=1, world_size=0, device_type="npu", file_name="")
    with (
        mock.patch("torch.distributed.init_process_group"),
        mock.patch("torch.accelerator.set_device_index") as set_device,
    ):
        init_pg(case, backend="hccl", **arguments)
    return None if set_device.called else f"{init_pg.__qualname__} sets no device for hccl"
