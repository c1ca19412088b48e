import torch
from torch.testing._internal.common_utils import TestCase


class TestLanes(TestCase):
    def test_open(self):
        lane = torch.ones(2, device="cuda")
        self.assertEqual(lane.sum(), 2)

    def test_width(self):
        lane = torch.ones(3, device="cuda")
        self.assertEqual(lane.median(), 1)

    def test_toll(self):
        toll = torch.full((4,), 0.5, device="cuda")
        self.assertEqual(toll.prod(), 0.0625)
