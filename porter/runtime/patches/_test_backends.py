"""What the fake and the threaded process group share: a list of devices without the NPU."""

import torch.distributed as dist


def refuses_npu(backend: str) -> str | None:
    devices = dist.Backend.backend_capability[backend]
    return None if "npu" in devices else f"the {backend} backend's devices are {devices}"


def accept_npu(backend: str) -> None:
    dist.Backend.backend_capability[backend].append("npu")
