"""A probe that the patches of the harness's multi-process test bases share."""

from collections.abc import Callable
from types import SimpleNamespace
from unittest import mock

from porter.torch_compat import call_with_known


def leaves_device_unset(init_pg: Callable[..., None]) -> str | None:
    """Run a base's `init_pg` for hccl, without making a group or really setting a device."""
    case = SimpleNamespace(rank=1, world_size=0, device_type="npu", backend="hccl", file_name="")
    with (
        mock.patch("torch.distributed.init_process_group"),
        mock.patch("torch.accelerator.set_device_index") as set_device,
        mock.patch("torch.cuda.set_device", set_device),
    ):
        try:
            call_with_known(init_pg, case, backend="hccl", eager_init=False)
        except RuntimeError as error:
            return f"{init_pg.__qualname__} raises: {error}"
    return None if set_device.called else f"{init_pg.__qualname__} sets no device for hccl"
