# Owner(s): ["oncall: distributed"]

import unittest

import torch
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import Replicate, Shard, distribute_tensor
from torch.testing._internal.common_distributed import requires_nccl, skip_if_lt_x_gpu
from torch.testing._internal.common_utils import (
    TEST_PRIVATEUSE1,
    instantiate_parametrized_tests,
    parametrize,
    run_tests,
    subtest,
)
from torch.testing._internal.distributed._tensor import common_dtensor

if hasattr(common_dtensor, "DTensorContinuousTestBase"):
    Base, with_comms = common_dtensor.DTensorContinuousTestBase, lambda test: test
else:  # before torch 2.9, each test starts its own ranks
    Base, with_comms = common_dtensor.DTensorTestBase, common_dtensor.with_comms


@requires_nccl()
class TestShardedOps(Base):
    world_size = 2

    def distribute(self, tensor, placement):
        return distribute_tensor(tensor, init_device_mesh("cuda", (self.world_size,)), [placement])

    @skip_if_lt_x_gpu(2)
    @parametrize("p", [0.0, 0.2, 0.5, 0.7, 1.0])
    @parametrize("train", [True, False])
    @with_comms
    def test_dropout_backward(self, p, train):
        # No element is zero, so the output shows which ones were dropped.
        whole = torch.arange(1.0, 64 * 48 + 1, device="cuda").view(64, 48)
        incoming = whole.flip(0) / 8
        x = self.distribute(whole, Shard(0)).requires_grad_()

        out, _ = torch.native_dropout(x, p, train)
        out.backward(self.distribute(incoming, Shard(0)))

        self.assertEqual(x.grad.placements, (Shard(0),))
        result = out.full_tensor()
        kept = result != 0
        rate = p if train else 0.0
        scale = 0.0 if rate == 1 else 1 / (1 - rate)
        self.assertEqual(result, whole * kept * scale)
        self.assertEqual(x.grad.full_tensor(), incoming * kept * scale)
        self.assertEqual(kept.float().mean().item(), 1 - rate, atol=0.05, rtol=0)
        if 0 < rate < 1:
            self.assertNotEqual(*kept.chunk(2), "both ranks drew the same mask")

    @unittest.skipUnless(TEST_PRIVATEUSE1, "npu_transpose is an op of torch_npu")
    @skip_if_lt_x_gpu(2)
    @parametrize(
        "before, after",
        [
            subtest((Shard(0), Shard(1)), name="shard0"),
            subtest((Shard(1), Shard(2)), name="shard1"),
            subtest((Replicate(), Replicate()), name="replicate"),
        ],
    )
    @with_comms
    def test_npu_transpose(self, before, after):
        import torch_npu.distributed.tensor

        whole = torch.arange(4.0 * 6 * 5, device="cuda").view(4, 6, 5)

        out = torch_npu.npu_transpose(self.distribute(whole, before), (2, 0, 1))

        self.assertEqual(out.placements, (after,))
        self.assertEqual(out.full_tensor(), whole.permute(2, 0, 1))


instantiate_parametrized_tests(TestShardedOps)

if __name__ == "__main__":
    run_tests()
