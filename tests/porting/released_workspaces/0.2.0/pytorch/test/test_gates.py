import torch
from torch.testing._internal.common_utils import TestCase


class TestGates(TestCase):
    def test_open(self):
        gate = torch.ones(2, device="cuda")
        self.assertEqual(gate.sum().item(), 2)

    def test_width(self):
        gate = torch.ones(3, device="cuda")
        self.assertEqual(gate.mean(), 1)

    def test_bar(self):
        bar = torch.full((4,), 0.5, device="cuda")
        self.assertEqual(bar.prod(), 0.0625)
