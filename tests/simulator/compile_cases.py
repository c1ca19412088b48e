"""Cases for test_compile_and_hccl.py. Those named `fixed` must fail without their patches."""

import contextlib
import copy
import itertools
import os
import unittest
from unittest import mock

import pytest
import torch
import torch.distributed as dist
from recorded_limits import limits_met
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func
from torch._inductor import config, metrics
from torch._inductor.compile_fx import compile_fx
from torch._inductor.decomposition import select_decomp_table
from torch._inductor.utils import run_and_get_code
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close
from torch.testing._internal import common_distributed

from porter import torch_compat
from porter.simulator.limits import GENERATED_CODE, not_simulated

FALLBACK = os.environ.get("PORTER_SIM_TRITON") == "off"
CLOSE = {"atol": 1e-3, "rtol": 1e-3}


def needs(thing):
    return pytest.mark.skipif(not torch_compat.find(thing), reason=f"this torch has no {thing}")


@pytest.fixture(autouse=True)
def fresh():
    torch._dynamo.reset()
    limits_met()


# First, so that a refused backend is the first use of inductor in the process.
@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"npu_backend": "dvm"}, "dvm"),
        ({"cpp_wrapper": True}, "C++"),
        *([({"triton.cudagraphs": True}, "graphs"), ({"combo_kernels": True}, "combo")] * FALLBACK),
    ],
)
@mock.patch.dict(os.environ)  # some releases of torch_npu leave the backend's name there
def test_other_code_generators_are_not_simulated(options, named):
    with pytest.raises(Exception) as caught:
        torch.compile(torch.sin, options=options)(torch.ones(2, device="npu"))
    assert named in not_simulated(str(caught.value))


def test_a_model_trains_as_it_does_eagerly():
    # Inductor makes the input of this convolution channels-last, and expects a contiguous result.
    layers = [torch.nn.Conv2d(2, 128, 3), torch.nn.LayerNorm(3), torch.nn.Tanh()]
    eager = torch.nn.Sequential(*layers).to("npu:1")  # not the current device
    model, x = copy.deepcopy(eager), torch.randn(2, 2, 5, 5, device="npu:1")
    out, [code] = run_and_get_code(torch.compile(model, fullgraph=True), x)
    assert ("cpp_fused" if FALLBACK else "@triton.jit") in code
    assert limits_met() == ([GENERATED_CODE] if FALLBACK else [])
    assert_close(out, eager(x), **CLOSE)
    out.sum().backward()
    eager(x).sum().backward()
    assert_close(
        [p.grad for p in model.parameters()], [p.grad for p in eager.parameters()], **CLOSE
    )


def test_a_kernel_with_masked_loads():
    def stack(x):
        return torch.stack([x + 1, x * 2], dim=-1)

    x = torch.randn(4, 8, device="npu")
    assert_close(torch.compile(stack)(x), stack(x))


def test_the_cpu_still_compiles_beside_the_npu():
    x, y = torch.tensor(3), torch.randn(5, device="npu")
    function = torch.compile(lambda x, y: (x + 1, x * y), fullgraph=True)
    assert_close(function(x, y), (x + 1, x * y))
    assert GENERATED_CODE not in limits_met()
    assert metrics.generated_kernel_count > 0
    assert limits_met() == [GENERATED_CODE]

    with pytest.raises(RuntimeError) as caught, torch.npu.graph(torch.npu.NPUGraph()):
        function(x, y)
    assert "captured graph" in not_simulated(str(caught.value))


SETTINGS = list(itertools.product([0.0, 0.2, 0.5, 0.7, 1.0], [True, False, None]))


def dropouts(settings):
    def function(inputs):
        return [torch.native_dropout(x, *one)[0] for x, one in zip(inputs, settings, strict=True)]

    return function


def outputs_and_gradients(function, shape, count, device="npu"):
    torch.manual_seed(0)
    inputs = [torch.full(shape, 2.0, device=device, requires_grad=True) for _ in range(count)]
    outputs = function(inputs)
    incoming = [torch.full_like(x, 3.0) for x in inputs]
    return outputs, torch.autograd.grad(outputs, inputs, incoming), inputs


def decomposed(function, ops):
    """Inductor's decompositions without its C++, which costs a second for every kernel."""

    def record(graph, inputs):
        ops.update(str(node.target) for node in graph.graph.nodes)
        return make_boxed_func(graph)

    backend = aot_autograd(fw_compiler=record, decompositions=select_decomp_table)
    return torch.compile(function, backend=backend, fullgraph=True)


@pytest.mark.parametrize(
    ("shape", "fallback"), [((50, 41), True), ((50, 41), False), ((), True), ((0, 3), True)]
)
def test_fixed_dropout(shape, fallback):
    ops, function = set(), dropouts(SETTINGS)
    with config.patch(fallback_random=fallback):
        results = outputs_and_gradients(decomposed(function, ops), shape, len(SETTINGS))
    assert ("npu._npu_dropout.default" in ops) == fallback
    if fallback:
        assert ("npu.npu_dropout_backward.default" in ops) == (shape != (0, 3))
    if fallback and shape != (0, 3):  # the eager gradient of an empty tensor has a wrong shape
        assert_close(results, outputs_and_gradients(function, shape, len(SETTINGS)))
    for (p, train), out, grad, x in zip(SETTINGS, *results, strict=True):
        rate = 0 if train is False else p
        factor = (out != 0) * (0.0 if rate == 1 else 1 / (1 - rate))
        assert_close((out, grad), (2 * factor, 3 * factor))
        assert not out.is_set_to(x) or not x.numel()
        if x.numel() > 1:
            assert (out == 0).float().mean().item() == pytest.approx(rate, abs=0.05)


@config.patch(fallback_random=True)
def test_fixed_dropout_on_the_cpu():
    ops, function = set(), dropouts([(0.5, True)])
    results = outputs_and_gradients(decomposed(function, ops), (40,), 1, "cpu")
    assert "aten.native_dropout.default" in ops
    assert_close(results, outputs_and_gradients(function, (40,), 1, "cpu"))


@pytest.mark.parametrize(("fallback", "train"), [(True, True), (False, None)])
def test_fixed_two_dropouts_of_one_tensor(fallback, train):
    def function(inputs):
        first, second = (torch.native_dropout(inputs[0], 0.5, train)[0] for _ in range(2))
        return [first + 2 * second]

    with config.patch(fallback_random=fallback, implicit_fallbacks=False):
        results = outputs_and_gradients(torch.compile(function, fullgraph=True), (200,), 1)
    [out], [grad], _ = results
    assert out.unique().tolist() == [0, 4, 8, 12]
    assert_close(grad, out * 1.5)
    if fallback:
        assert_close(results, outputs_and_gradients(function, (200,), 1))


def test_fixed_eager_gradient_when_train_is_none():
    [out], [grad], _ = outputs_and_gradients(dropouts([(0.5, None)]), (100,), 1)
    assert grad.unique().tolist() == [0, 6]
    assert_close(grad, out * 1.5)


@needs("rng op of DTensor")
def test_fixed_dtensor_rng_op_moves_the_operands_generator():
    run_dtensor_rng_op = torch_compat.find("rng op of DTensor")
    x, generator = torch.empty(6, device="npu:1"), torch.npu.default_generators[1]
    generator.manual_seed(1).set_offset(12)
    expected = torch.rand_like(x)
    untouched = torch.npu.get_rng_state(0)

    def draw(x):
        return [run_dtensor_rng_op(8, 40, torch.ops.aten.rand_like.default, x)]

    traced = make_fx(draw, tracing_mode="fake")(x)
    for function in (draw, traced, compile_fx(traced, [x])):
        generator.set_offset(4)
        assert_close(function(x), [expected])
        assert generator.get_offset() == 44
    assert_close(torch.npu.get_rng_state(0), untouched)


def test_fixed_inductor_helpers():
    from torch.testing._internal import inductor_utils

    assert (inductor_utils.GPU_TYPE, inductor_utils.HAS_GPU) == ("npu", True)
    assert getattr(inductor_utils, "RUN_GPU", True)
    assert inductor_utils.requires_gpu()(lambda: "ran")() == "ran"


def test_fixed_distributed_guards():
    helpers = common_distributed
    for guard in (
        helpers.requires_nccl(),
        helpers.skip_if_lt_x_gpu(2),
        helpers.requires_nccl_version((2, 10), "why"),
    ):
        assert guard(lambda case: "ran")(None) == "ran"
    with pytest.raises(SystemExit):
        helpers.nccl_skip_if_lt_x_gpu("hccl", 3)(lambda case: "ran")(None)
    if hasattr(helpers, "requires_accelerator_dist_backend"):
        assert helpers.requires_accelerator_dist_backend(["hccl"])(lambda: "ran")() == "ran"
    if hasattr(helpers, "requires_multicast_support"):
        with pytest.raises(unittest.SkipTest, match="multicast"):
            helpers.requires_multicast_support()(lambda: "ran")()
    if hasattr(helpers, "requires_nccl_shrink"):
        with pytest.raises(unittest.SkipTest, match="torch_npu lacks"):
            helpers.requires_nccl_shrink()(lambda: "ran")()


def test_fixed_sharded_tensor_tests_run():
    from torch.testing._internal.distributed._shard.sharded_tensor import with_comms

    case = mock.Mock(world_size=2)
    with contextlib.suppress(SystemExit):  # how a rank skips
        with_comms(lambda case: case.ran())(case)
    case.ran.assert_called_once()


def test_fixed_fsdp_helpers():
    from torch.testing._internal import common_fsdp

    assert (common_fsdp.DEVICE_TYPE, common_fsdp.DISTRIBUTED_BACKEND) == ("npu", "hccl")


def test_fixed_fake_process_group():
    from torch.testing._internal.distributed.fake_pg import FakeStore

    dist.init_process_group("fake", rank=0, world_size=4, store=FakeStore())
    try:
        whole = torch.zeros(4, device="npu")
        dist.all_gather_into_tensor(whole, torch.ones(1, device="npu"))
    finally:
        dist.destroy_process_group()
    assert whole.tolist() == [1, 1, 1, 1]


def test_fixed_threaded_process_group():
    from torch.testing._internal.distributed import multi_threaded_pg  # noqa: F401

    assert dist.BackendConfig("threaded").get_device_backend_map()["npu"] == "threaded"


class TwoThreads(common_distributed.MultiThreadedTestCase):
    __test__ = False
    world_size = 2

    def setUp(self):
        super().setUp()
        self._spawn_threads()

    def test_sum(self):
        with torch.npu.stream(torch.npu.Stream()):
            values = torch.ones(2, device="npu") + self.rank
            dist.all_reduce(values)
            self.assertEqual(values.tolist(), [3, 3])


def test_fixed_threads_wait_for_each_others_streams():
    result = unittest.TestSuite([TwoThreads("test_sum")]).run(unittest.TestResult())
    assert (result.testsRun, result.errors, result.failures) == (1, [], [])


CONTINUOUS = torch_compat.find("continuous test base")


class OneRank(CONTINUOUS):
    __test__ = False
    world_size = 1

    @classmethod
    def backend_str(cls):
        return "hccl"

    def test_fails(self):
        self.fail("on purpose")

    def test_skips(self):
        self.skipTest("for this reason")

    def test_passes(self):
        self.assertEqual(dist.get_world_size(), 1)


def test_ranks_go_on_after_a_failure_and_a_skip():
    tests = map(OneRank, ["test_fails", "test_skips", "test_passes"])
    result = unittest.TestSuite(tests).run(unittest.TestResult())
    failed = result.errors + result.failures
    assert [case.id().rpartition(".")[2] for case, _ in failed] == ["test_fails"]
    assert [case.id().rpartition(".")[2] for case, _ in result.skipped] == ["test_skips"]
    # In torch 2.7, only the runner learns the rank's reason.
    assert result.skipped[0][1] == "for this reason" or hasattr(CONTINUOUS, "run_rank")
    assert result.testsRun == 3
