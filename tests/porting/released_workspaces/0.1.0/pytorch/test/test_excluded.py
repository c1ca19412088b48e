import torch
from torch.testing._internal.common_utils import TestCase


class TestExcluded(TestCase):
    def test_first(self):
        x = torch.ones(2, device="cuda")
        self.assertEqual(x.sum(), 2)

    def test_second(self):
        x = torch.zeros(3, device="cuda")
        self.assertEqual(x.sum(), 0)
