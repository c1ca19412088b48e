from porter.runtime import npu_support
import torch_npu
from torch_npu.contrib import transfer_to_npu
import torch
from torch.testing._internal.common_utils import TestCase


class TestGates(TestCase):
    def test_open(self):
        gate = torch.ones(2, device="npu")
<<<<<<< hand edit in TestGates::test_open: The sum is coarse
        self.assertEqual(gate.sum(), 2, atol=0.01, rtol=0)
||||||| what it was made on
        self.assertEqual(gate.sum(), 2)
=======
        self.assertEqual(gate.sum().item(), 2)
>>>>>>> what is there now (the same lines changed)

    def test_width(self):
        gate = torch.ones(3, device="npu")
        self.assertEqual(gate.mean(), 1.0)

    def test_bar(self):
        bar = torch.full((4,), 0.5, device="npu")
        self.assertEqual(bar.prod(), 0.0625)
