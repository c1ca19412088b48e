from porter.runtime import npu_support
import torch_npu
from torch_npu.contrib import transfer_to_npu
import torch
from torch.testing._internal.common_utils import TestCase


class TestLanes(TestCase):
    def test_open(self):
        lane = torch.ones(2, device="npu")
        self.assertEqual(lane.sum(), 2, atol=0.01, rtol=0)

    def test_width(self):
        lane = torch.ones(3, device="npu")
        self.assertEqual(lane.median(), 1)

    def test_toll(self):
        toll = torch.full((4,), 0.5, device="npu")
<<<<<<< hand edit in TestLanes::test_toll: Imported from test_lanes.py.patch [line 6, d35b] (place unknown)
        self.assertEqual(toll.cpu().prod(), 1 / 16)
||||||| what it was made on
        self.assertEqual(toll.prod(), 1 / 16)
=======
>>>>>>> what is there now
        self.assertEqual(toll.prod(), 0.0625)
