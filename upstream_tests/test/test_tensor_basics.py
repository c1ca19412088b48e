# Owner(s): ["module: tests"]

import torch
from torch.testing import make_tensor
from torch.testing._internal.common_device_type import (
    deviceCountAtLeast,
    dtypes,
    dtypesIfCUDA,
    instantiate_device_type_tests,
    largeTensorTest,
    onlyCUDA,
)
from torch.testing._internal.common_utils import TestCase, parametrize, run_tests


def shifted(x: torch.Tensor, steps: int) -> torch.Tensor:
    total = torch.zeros(x.shape, dtype=x.dtype, device=x.device)
    for _ in range(steps):
        total += x
    return total


class TestTensorBasics(TestCase):
    @dtypes(torch.float32, torch.int64)
    @dtypesIfCUDA(torch.float16, torch.float32, torch.int64)
    def test_write_through_view(self, device, dtype):
        base = torch.zeros(2, 3, device=device, dtype=dtype)
        base.t()[1].fill_(7)
        self.assertEqual(base.tolist(), [[0, 7, 0], [0, 7, 0]])

    @dtypes(torch.float32)
    @parametrize("dim", [0, 1])
    def test_sum_matches_numpy(self, device, dtype, dim):
        x = make_tensor((4, 5), device=device, dtype=dtype)
        self.assertEqual(x.sum(dim), torch.from_numpy(x.cpu().numpy().sum(dim)))

    def test_script(self, device):
        scripted = torch.jit.script(shifted)
        self.assertIn("prim::Loop", str(scripted.graph))
        x = torch.arange(3.0, device=device)
        self.assertEqual(scripted(x, 4), x * 4)

    @onlyCUDA
    def test_pinned_copy(self, device):
        host = torch.arange(64.0).pin_memory()
        self.assertTrue(host.is_pinned())
        moved = host.to(device, non_blocking=True)
        torch.cuda.synchronize(device)
        self.assertEqual(moved.cpu(), host)

    @onlyCUDA
    @largeTensorTest(1 << 27)
    def test_last_element_of_a_large_tensor(self, device):
        x = torch.zeros(1 << 26, dtype=torch.uint8, device=device)
        x[-1] = 9
        self.assertEqual(x[-2:].tolist(), [0, 9])

    @onlyCUDA
    @deviceCountAtLeast(2)
    def test_copy_between_devices(self, devices):
        source = torch.arange(5, device=devices[0])
        target = torch.empty(5, dtype=source.dtype, device=devices[1])
        self.assertEqual(target.copy_(source).tolist(), [0, 1, 2, 3, 4])


instantiate_device_type_tests(TestTensorBasics, globals())

if __name__ == "__main__":
    run_tests()
