"""Cases for test_compile_and_hccl.py that need torch_npu's own inductor backend and Triton."""

import copy

import pytest
import torch
import triton
import triton.language as tl
from recorded_limits import limits_met
from torch._inductor import config, metrics
from torch._inductor.utils import run_and_get_code
from torch.testing import assert_close

from porter.simulator.limits import NotSimulated


@pytest.fixture(autouse=True)
def fresh():
    torch._dynamo.reset()
    limits_met()


@triton.jit
def add_one(source, target, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(target + at, tl.load(source + at, at < count) + 1, at < count)


def plus_one(x):
    out = torch.empty_like(x)
    add_one[(triton.cdiv(x.numel(), 8),)](x, out, x.numel(), BLOCK=8)
    return out


def test_the_generated_code_and_the_count_of_kernels_are_real():
    x = torch.randn(33, 70, device="npu")
    metrics.reset()
    out, [code] = run_and_get_code(torch.compile(lambda x: x.tanh() * 2 + x.log1p().isnan()), x)
    assert_close(out, x.tanh() * 2 + x.log1p().isnan())
    assert "@triton.jit" in code and "torch_npu._inductor" in code and "cpp_fused" not in code
    assert metrics.generated_kernel_count >= 1
    assert limits_met() == []


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_reductions(dtype):
    def reductions(x):
        return x.softmax(1), x.amax(0), x.argmax(1), x.var(1)

    x = torch.randn(19, 300, device="npu", dtype=dtype)
    assert_close(torch.compile(reductions, fullgraph=True)(x), reductions(x))


def test_a_kernel_of_the_test_runs_alone_and_inside_a_compiled_function():
    x = torch.arange(20.0, device="npu")
    assert_close(plus_one(x), x + 1)
    out, [code] = run_and_get_code(torch.compile(lambda x: plus_one(x) * 2, fullgraph=True), x)
    assert_close(out, (x + 1) * 2)
    assert "def add_one" in code


@triton.jit
def decay(scale, value, next_scale, next_value):
    return scale * next_scale, value * next_scale + next_value


def test_a_kernel_means_what_it_does_when_compiled():
    @triton.jit
    def kernel(source, target):
        at = tl.arange(0, 4)
        x = tl.load(source + at)
        tl.store(target + at, x * x)
        tl.store(target + 4 + at, tl.where(x > 1 and x < 4, 1, 0))
        for index in range(-3, -2):
            tl.store(target + 8, index // 2)  # towards zero
        _, total = tl.associative_scan((tl.full([4], 0.5, tl.float32), x.to(tl.float32)), 0, decay)
        tl.store(target + 9 + at, total)

    x = torch.tensor([1, 2, 3, 4], dtype=torch.bfloat16, device="npu")
    out = x.new_zeros(13)
    kernel[(1,)](x, out)
    assert out.tolist() == [1, 4, 9, 16, 0, 1, 1, 0, -1, 1, 2.5, 4.25, 6.125]


def test_autotuning_takes_the_first_configuration():
    @triton.autotune([triton.Config({"WIDTH": width}) for width in (16, 2, 64)], key=[])
    @triton.jit
    def kernel(target, WIDTH: tl.constexpr):
        tl.store(target, WIDTH)

    out = torch.zeros(1, device="npu")
    kernel[(1,)](out)
    assert out.item() == 16


def test_what_triton_refuses_is_a_failure():
    @triton.jit
    def kernel(target):
        tl.store(target + tl.arange(0, 4), tl.arange(0, 8))

    with pytest.raises(triton.CompilationError):
        kernel[(1,)](torch.zeros(8, device="npu"))
    assert limits_met() == []


def test_the_limits_of_the_interpreter_are_not_simulated(monkeypatch):
    @triton.jit
    def endless(flag):
        while tl.load(flag) == 0:
            pass

    @triton.jit
    def wild(target):
        tl.store(target + (1 << 44), 1)

    @triton.jit
    def assembly(target):
        x = tl.load(target + tl.arange(0, 2))
        y = tl.inline_asm_elementwise("nop", "=r,r", [x], tl.float32, True, 1)
        tl.store(target + tl.arange(0, 2), y)

    x = torch.zeros(2, device="npu")
    with pytest.raises(NotSimulated, match="too large"):
        add_one[(60_000,)](x, x, 0, BLOCK=8)
    with pytest.raises(NotSimulated, match="outside the device's allocated memory"):
        wild[(1,)](x)
    with pytest.raises(NotSimulated, match="gap in Triton's interpreter"):
        assembly[(1,)](x)
    monkeypatch.setattr("porter.simulator.interpreted.builder.MOST_WORK", 10**7)
    with pytest.raises(NotSimulated, match="too large"):
        endless[(1,)](x)
    assert len(limits_met()) == 3


@pytest.mark.skipif(hasattr(triton, "knobs"), reason="this triton-ascend has the extension itself")
def test_an_operation_that_only_a_later_triton_ascend_has_is_not_simulated():
    @triton.jit
    def gather(target):
        tl.extra.cann.extension.gather_out_to_ub(target)

    with pytest.raises(Exception, match="Not simulated by porter"):
        gather[(1,)](torch.zeros(2, device="npu"))
    assert set(limits_met()) == {"the Triton operation extension.gather_out_to_ub"}


def test_a_kernel_races_with_another_stream():
    x, side = torch.ones(8, device="npu"), torch.npu.Stream()
    torch.npu.synchronize()
    with torch.npu.stream(side):
        early, awaited = plus_one(x), plus_one(x)
    assert (x + 1).tolist() == [2] * 8  # both only read it
    with pytest.raises(RuntimeError, match="Race between streams"):
        plus_one(early)
    torch.npu.current_stream().wait_stream(side)
    assert plus_one(awaited).tolist() == [3] * 8


def test_a_graph_runs_a_kernel_on_each_replay_and_not_before():
    x, graph = torch.zeros(8, device="npu"), torch.npu.NPUGraph()
    add_one[(1,)](x, x, 8, BLOCK=8)
    with torch.npu.graph(graph):
        add_one[(1,)](x, x, 8, BLOCK=8)
    assert x.tolist() == [1] * 8
    graph.replay()
    graph.replay()
    assert x.tolist() == [3] * 8


def test_reduce_overhead_trains_through_graphs(monkeypatch):
    replays, replay = [], torch.npu.NPUGraph.replay
    monkeypatch.setattr(torch.npu.NPUGraph, "replay", lambda graph: replays.append(replay(graph)))
    eager = torch.nn.Sequential(torch.nn.Linear(6, 5), torch.nn.Tanh()).npu()
    model = torch.compile(copy.deepcopy(eager), mode="reduce-overhead")
    for _ in range(4):
        x = torch.randn(3, 6, device="npu")
        for each in (eager, model):
            each.zero_grad()
            each(x).sum().backward()
        assert_close([p.grad for p in model.parameters()], [p.grad for p in eager.parameters()])
    assert len(replays) >= 4
    assert torch._inductor.cudagraph_trees.get_container(x.device.index).tree_manager
    torch.compiler.reset()
    assert not torch.npu._graph_tree.get_manager(x.device.index, False)


@pytest.mark.skipif(not hasattr(config, "fx_wrapper"), reason="this torch has no FX wrapper")
def test_a_wrapper_that_torch_npu_lacks_is_a_real_failure():
    with pytest.raises(Exception, match="Device npu not supported"):
        torch.compile(torch.sin, options={"fx_wrapper": True})(torch.ones(2, device="npu"))
    assert limits_met() == []
