# Owner(s): ["module: inductor"]

import unittest

import torch
import torch.nn.functional as F
from torch._inductor import config
from torch.testing._internal.common_cuda import TEST_CUDA
from torch.testing._internal.common_utils import TestCase, run_tests
from torch.utils.checkpoint import checkpoint


def block(x):
    return torch.sigmoid(F.dropout(torch.sigmoid(x), p=0.5))


def checkpointed(x):
    return checkpoint(block, x, use_reentrant=False, preserve_rng_state=True)


@unittest.skipIf(not TEST_CUDA, "CUDA not available")
class TestCheckpointDropout(TestCase):
    def output_and_grad(self, fn, x, seed):
        x = x.clone().requires_grad_()
        torch.cuda.manual_seed(seed)
        out = fn(x)
        # Move the generator on: the recomputation has to restore it to find the same mask.
        torch.rand(8, device="cuda")
        out.sum().backward()
        return out.detach(), x.grad

    @config.patch(fallback_random=True)
    def test_inductor_matches_eager(self):
        x = torch.randn(16, 24, device="cuda")
        compiled = torch.compile(checkpointed, backend="inductor", fullgraph=True)

        for seed in (1, 2):
            out, grad = self.output_and_grad(compiled, x, seed)
            self.assertEqual((out, grad), self.output_and_grad(checkpointed, x, seed))

            # A dropped element is sigmoid(0), and has no gradient.
            dropped = out == 0.5
            self.assertEqual(grad == 0, dropped)
            self.assertTrue(0.35 < dropped.float().mean() < 0.65)


if __name__ == "__main__":
    run_tests()
