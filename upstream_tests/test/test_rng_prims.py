# Owner(s): ["module: random"]

import unittest

import torch
from torch._prims.rng_prims import run_and_save_rng_state, run_with_rng_state
from torch.testing._internal.common_device_type import (
    deviceCountAtLeast,
    instantiate_device_type_tests,
)
from torch.testing._internal.common_utils import TEST_PRIVATEUSE1, TestCase, parametrize, run_tests

aten = torch.ops.aten
SHAPES = [(7,), (3, 5), (2, 3, 4)]
DTYPES = [torch.float32, torch.float16, torch.bfloat16]


def philox(shape, seed, offset, device, dtype=torch.float32):
    return torch.ops.rngprims.philox_rand(shape, seed, offset, None, device, dtype)


class TestRngPrims(TestCase):
    def test_compiled_philox_depends_only_on_its_arguments(self, device):
        draw = torch.compile(lambda seed, offset: philox((64,), seed, offset, device)[0])
        one, two, zero, later = (torch.tensor(n, device=device) for n in (1, 2, 0, 8))
        self.assertEqual(draw(one, zero), draw(one, zero), atol=0, rtol=0)
        self.assertNotEqual(draw(one, zero), draw(two, zero))
        self.assertNotEqual(draw(one, zero), draw(one, later))

    # On a GPU, Triton draws other values than eager code, which also needs its seed on the host.
    @unittest.skipUnless(TEST_PRIVATEUSE1, "only torch_npu compiles philox_rand to its eager op")
    def test_philox_eager_equals_inductor(self, device):
        # One graph for every case: each compile costs seconds.
        def draw(seed, offset):
            return [
                philox(shape, seed, offset, device, dtype)[0]
                for shape in SHAPES
                for dtype in DTYPES
            ]

        compiled = torch.compile(draw, backend="inductor", fullgraph=True)
        offset = torch.tensor(8, device=device)
        first, second = torch.tensor(1, device=device), torch.tensor(2, device=device)
        self.assertEqual(compiled(first, offset), draw(first, offset), atol=0, rtol=0)
        self.assertEqual(compiled(second, offset), draw(second, offset), atol=0, rtol=0)
        for one, other in zip(compiled(first, offset), compiled(second, offset), strict=True):
            self.assertNotEqual(one, other)

    def test_philox_offset_continues_the_sequence(self, device):
        torch.cuda.manual_seed(42)
        expected = [torch.rand(7, device=device) for _ in range(3)]
        state = torch.cuda.get_rng_state()

        seed, offset = torch.tensor(42), torch.tensor(0)
        for values in expected:
            drawn, consumed = philox((7,), seed, offset, device)
            self.assertEqual(drawn, values)
            offset = offset + consumed
        self.assertEqual(torch.cuda.get_rng_state(), state)

    def test_saved_state_replays(self, device):
        x = torch.empty(32, device=device)
        state, drawn = run_and_save_rng_state(aten.rand_like.default, x)
        self.assertNotEqual(torch.rand_like(x), drawn)
        torch.cuda.set_rng_state(state)
        self.assertEqual(torch.rand_like(x), drawn)

    @parametrize("backend", [None, "aot_eager", "inductor"])
    def test_same_state_gives_the_same_values(self, device, backend):
        def draw(state, x):
            return run_with_rng_state(state, aten.rand_like.default, x)

        if backend:
            draw = torch.compile(draw, backend=backend, fullgraph=True)
        x = torch.empty(32, device=device)
        state, expected = run_and_save_rng_state(aten.rand_like.default, x)
        later = torch.cuda.get_rng_state()
        self.assertEqual(draw(state, x), expected)
        self.assertEqual(draw(state, x), expected)
        self.assertEqual(torch.cuda.get_rng_state(), later)
        self.assertNotEqual(draw(later, x), expected)

    @deviceCountAtLeast(2)
    def test_philox_on_another_device(self, devices):
        values, _ = philox((4,), torch.tensor(3), torch.tensor(0), devices[1])
        self.assertEqual(values.device, torch.device(devices[1]))


instantiate_device_type_tests(TestRngPrims, globals(), only_for="cuda")

if __name__ == "__main__":
    run_tests()
