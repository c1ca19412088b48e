import unittest

import torch
from stream_helpers import make_stream
from torch.testing._internal.common_cuda import TEST_CUDNN
from torch.testing._internal.common_utils import TestCase, run_tests


@unittest.skipIf(not torch.cuda.is_available(), "needs CUDA")
class TestStreams(TestCase):
    def test_sum(self):
        x = torch.ones(4, device="cuda")
        with torch.cuda.stream(make_stream()):
            y = x.sum()
        torch.cuda.synchronize()
        self.assertEqual(y, 4)

    def test_half(self):
        x = torch.full((8,), 0.1).cuda()
        if TEST_CUDNN:
            x = x.half()
            self.assertEqual(x.sum().item(), 0.8)
        self.assertEqual(x.numel(), 8)

    def test_sizes(self):
        for size in (1, 2, 1 << 20):
            x = torch.zeros(size, device="cuda:0")
            self.assertEqual(x.numel(), size)
        torch.cuda.empty_cache()

    def test_range(self):
        torch.cuda.nvtx.range_push("range")
        self.assertTrue(torch.ones(1).cuda().is_cuda)
        self.assertEqual(torch.cuda.current_device(), 0)


if __name__ == "__main__":
    run_tests()
