# Owner(s): ["module: cuda"]

import copy
import os
import subprocess
import sys
import tempfile
import unittest

import torch
from sample_helpers import allocated_by, capture, two_layers
from torch.testing._internal.common_cuda import TEST_CUDA, TEST_MULTIGPU, SM80OrLater
from torch.testing._internal.common_utils import (
    TEST_CUDA_GRAPH,
    NoTest,
    TestCase,
    instantiate_parametrized_tests,
    parametrize,
    run_tests,
)

if not TEST_CUDA:
    print("No CUDA device, so nothing to test", file=sys.stderr)
    TestCase = NoTest


class TestCuda(TestCase):
    _do_cuda_memory_leak_check = True
    _do_cuda_non_default_stream = True

    @parametrize("dtype", [torch.float16, torch.float32, torch.int64])
    def test_round_trip(self, dtype):
        host = torch.arange(12).reshape(3, 4).to(dtype)
        moved = host.cuda()
        self.assertTrue(moved.is_cuda)
        self.assertEqual(moved.device, torch.device("cuda", 0))
        self.assertEqual(moved.t().cpu(), host.t())

    def test_tensor_repr(self):
        self.assertExpected(repr(torch.arange(4, device="cuda")) + "\n")

    def test_allocator_counts_and_frees(self):
        size = 1 << 20
        before = torch.cuda.memory_allocated()
        grown = allocated_by(lambda: torch.empty(size, dtype=torch.uint8, device="cuda"))
        self.assertGreaterEqual(grown, size)
        self.assertEqual(torch.cuda.memory_allocated(), before)

    def test_out_of_memory(self):
        _, total = torch.cuda.mem_get_info()
        with self.assertRaisesRegex(torch.cuda.OutOfMemoryError, "out of memory"):
            torch.empty(2 * total, dtype=torch.uint8, device="cuda")
        self.assertEqual(torch.ones(3, device="cuda").sum().item(), 3)

    def test_event_orders_two_streams(self):
        producer, consumer = torch.cuda.Stream(), torch.cuda.Stream()
        ready = torch.cuda.Event()
        with torch.cuda.stream(producer):
            self.assertEqual(torch.cuda.current_stream(), producer)
            x = torch.full((256,), 3.0, device="cuda")
            ready.record()
        with torch.cuda.stream(consumer):
            consumer.wait_event(ready)
            y = x * 2
        consumer.synchronize()
        self.assertTrue(ready.query())
        self.assertEqual(y.cpu(), torch.full((256,), 6.0))

    @unittest.skipIf(not TEST_MULTIGPU, "needs two CUDA devices")
    def test_second_device(self):
        with torch.cuda.device(1):
            x = torch.ones(4, device="cuda")
        self.assertEqual(torch.cuda.current_device(), 0)
        self.assertEqual(str(x.device), "cuda:1")
        self.assertEqual(x.to("cuda:0").get_device(), 0)

    def test_gradients_match_cpu(self):
        reference = two_layers(8)
        model = copy.deepcopy(reference).cuda()
        x = torch.randn(5, 8)
        reference(x).sum().backward()
        model(x.cuda()).sum().backward()
        for ours, theirs in zip(model.parameters(), reference.parameters(), strict=True):
            self.assertEqual(ours.grad.cpu(), theirs.grad, atol=1e-3, rtol=1e-3)

    @unittest.skipIf(not SM80OrLater, "needs bfloat16")
    def test_autocast_to_bfloat16(self):
        x = torch.ones(4, 4, device="cuda")
        with torch.autocast("cuda", dtype=torch.bfloat16):
            product = x @ x
        self.assertEqual(product, torch.full((4, 4), 4.0, dtype=torch.bfloat16))

    def test_save_and_load(self):
        x = torch.arange(6, device="cuda")
        with tempfile.TemporaryDirectory() as folder:
            path = os.path.join(folder, "from_cuda.pt")
            torch.save(x, path)
            loaded = torch.load(path)
        self.assertEqual(loaded.device, x.device)
        self.assertEqual(loaded, x)

    def test_child_process_draws_the_same_numbers(self):
        script = """\
import torch
assert not torch.cuda.is_initialized()
torch.cuda.manual_seed(11)
print(torch.randint(1000, (5,), device="cuda").tolist())
"""
        printed = subprocess.check_output([sys.executable, "-c", script], text=True)
        torch.cuda.manual_seed(11)
        self.assertEqual(printed.strip(), str(torch.randint(1000, (5,), device="cuda").tolist()))

    @unittest.skipIf(not TEST_CUDA_GRAPH, "needs CUDA graphs")
    def test_graph_replays_on_new_input(self):
        x = torch.zeros(8, device="cuda")
        graph, out = capture(lambda: x * 2 + 1)
        for value in (3.0, -5.0):
            x.fill_(value)
            graph.replay()
            self.assertEqual(out.cpu(), torch.full((8,), value * 2 + 1))

    @unittest.skipIf(not TEST_CUDA_GRAPH, "needs CUDA graphs")
    def test_graph_draws_from_a_borrowed_rng_state(self):
        """Replays of a CUDA graph go on along the state that was in use during capture."""
        default = torch.cuda.default_generators[0]
        borrowed = torch.Generator(device="cuda")

        def draw():
            own = default.graphsafe_get_state()
            default.graphsafe_set_state(borrowed)
            values = torch.rand(16, device="cuda")
            default.graphsafe_set_state(own)
            return values

        borrowed.manual_seed(5)
        expected = [draw() for _ in range(3)]
        self.assertNotEqual(expected[0], expected[1])
        eager_offset = borrowed.get_offset()

        graph, out = capture(draw, generators=[borrowed])
        borrowed.manual_seed(5)
        untouched = default.get_state()
        for values in expected:
            graph.replay()
            self.assertEqual(out, values)
        self.assertEqual(borrowed.get_offset(), eager_offset)
        # The default CUDA generator only lent its place.
        self.assertEqual(default.get_state(), untouched)


instantiate_parametrized_tests(TestCuda)

if __name__ == "__main__":
    run_tests()
