"""The runtime layer works on this device."""

from porter.runtime import npu_support  # noqa: F401, I001

import torch

from porter.runtime import layer


def test_a_kernel_runs() -> None:
    assert (torch.arange(4.0, device="npu") * 2).tolist() == [0, 2, 4, 6]


def test_cuda_means_the_npu() -> None:
    made = torch.ones(2, device="cuda"), torch.tensor([1.0], device="cuda"), torch.ones(2).cuda()
    assert [tensor.device.type for tensor in made] == ["npu"] * 3


def test_streams_and_events_work() -> None:
    stream, x = torch.npu.Stream(), torch.ones(4, device="npu")
    stream.wait_stream(torch.npu.current_stream())
    with torch.npu.stream(stream):
        doubled = x * 2
    stream.record_event().synchronize()
    assert doubled.tolist() == [2] * 4


def test_the_rng_patches_fix_their_faults() -> None:
    for name in ("philox-rand", "run-and-save-rng-state", "run-with-rng-state", "dropout-gradient"):
        exec(layer.load(name).SCRIPT, {"__name__": name})
