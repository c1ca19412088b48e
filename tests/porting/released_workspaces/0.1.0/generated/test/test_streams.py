from porter.runtime import npu_support
import torch_npu
from torch_npu.contrib import transfer_to_npu
import unittest

import torch
from stream_helpers import make_stream
from torch.testing._internal.common_cuda import TEST_CUDNN
from torch.testing._internal.common_utils import TestCase, run_tests


@unittest.skipIf(not torch.npu.is_available(), "needs NPU")
class TestStreams(TestCase):
    @unittest.skip("waits for a real kernel")
    def test_sum(self):
        x = torch.ones(4, device="npu")
        with torch.npu.stream(make_stream()):
            y = x.sum()
        torch.npu.synchronize()
        self.assertEqual(y, 4)

    def test_half(self):
        x = torch.full((8,), 0.1).npu()
        if TEST_CUDNN:
            x = x.half()
            self.assertEqual(x.sum().item(), 0.8, atol=0.01, rtol=0)
        self.assertEqual(x.numel(), 8)

    def test_sizes(self):
        for size in (1, 2, 1 << 20):
            x = torch.zeros(size, device="npu:0")
            self.assertEqual(x.numel(), size)
            del x
        torch.npu.empty_cache()

    def test_range(self):
        torch.npu.mstx.range_start("range")
        self.assertTrue(torch.ones(1).npu().is_npu)


if __name__ == "__main__":
    run_tests()
