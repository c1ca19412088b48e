from porter.runtime import npu_support
import torch_npu
from torch_npu.contrib import transfer_to_npu
import torch
from torch.testing._internal.common_utils import TestCase


class TestUtils(TestCase):
    def test_first(self):
        x = torch.ones(2)
        self.assertEqual(x.sum(), 2)

    def test_second(self):
        x = torch.zeros(3)
        self.assertEqual(x.sum().item(), 0)
