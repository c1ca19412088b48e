# Owner(s): ["module: tests"]

"""Eager fusion must not change a result. It is torch_npu's own, so CUDA has no such test."""

import itertools
import unittest

import torch
from torch.testing._internal.common_utils import TEST_PRIVATEUSE1, TestCase, run_tests

if TEST_PRIVATEUSE1:
    from porter.testing import compare_fusion


@unittest.skipUnless(TEST_PRIVATEUSE1, "eager fusion is a feature of torch_npu")
class TestEagerFusion(TestCase):
    def test_write_to_strided_3d_view(self):
        result = compare_fusion(
            """
            import torch
            base = torch.randn(4, 6, 8).to("cuda")
            before = base.clone()
            view = base[1:, ::2, 1::3]
            view.mul_(2).add_(1).abs_()
            result = {"before": before, "base": base, "view": view}
            """,
            atol=1e-5,
        )
        expected = result["before"]
        expected[1:, ::2, 1::3].mul_(2).add_(1).abs_()
        self.assertEqual(result["base"], expected)

    def test_writes_to_sibling_views(self):
        result = compare_fusion(
            """
            import torch
            base = torch.arange(24.0).reshape(4, 6).to("cuda")
            top, left = base[:2], base[:, :3]
            top.add_(10)
            between = left * 1
            left.mul_(-1)
            result = (base, between, top + 0)
            """
        )
        expected = torch.arange(24.0).reshape(4, 6)
        expected[:2] += 10
        self.assertEqual(result[1], expected[:, :3])
        expected[:, :3] *= -1
        self.assertEqual(result[0], expected)

    def test_batch_norm_backward_with_each_output_mask(self):
        result = compare_fusion(
            """
            import itertools
            import torch
            x, grad = torch.randn(2, 4, 3, 5, 5).to("cuda")
            weight = torch.rand(3).to("cuda") + 0.5
            mean, var = torch.zeros_like(weight), torch.ones_like(weight)
            _, *saved = torch.native_batch_norm(x, weight, None, mean, var, True, 0.1, 1e-5)
            result = {
                mask: torch.ops.aten.native_batch_norm_backward(
                    grad, x, weight, mean, var, *saved, True, 1e-5, list(mask)
                )
                for mask in itertools.product([False, True], repeat=3)
            }
            """,
            atol=1e-4,
            rtol=1e-4,
        )
        everything = result[True, True, True]
        for mask in itertools.product([False, True], repeat=3):
            for wanted, gradient, expected in zip(mask, result[mask], everything, strict=True):
                if wanted:
                    self.assertEqual(gradient, expected, atol=1e-4, rtol=1e-4)


if __name__ == "__main__":
    run_tests()
