"""Each race comes with the wait that fixes it."""

import pytest
import torch
from recorded_limits import limits_met


def race(later, earlier):
    return pytest.raises(RuntimeError, match=f"Race between streams.*{later} on .* {earlier} on ")


@pytest.fixture
def side():
    torch.npu.synchronize()
    return torch.npu.Stream()


def wait_for_event(side):
    side.wait_event(torch.npu.current_stream().record_event())


def wait_through_a_third_stream(side):
    third = torch.npu.Stream()
    third.wait_stream(torch.npu.current_stream())
    side.wait_stream(third)


WAITS = [
    lambda side: side.wait_stream(torch.npu.current_stream()),
    wait_for_event,
    wait_through_a_third_stream,
    lambda side: torch.npu.synchronize(),
    lambda side: torch.npu.current_stream().synchronize(),
    lambda side: torch.npu.current_stream().record_event().synchronize(),
    lambda side: torch.npu.current_stream().record_event().query(),
    lambda side: torch.ones(1, device="npu").item(),
    lambda side: torch.ones(1, device="npu").cpu(),
]


@pytest.mark.parametrize("wait", WAITS)
def test_a_read_needs_a_wait_after_a_write(side, wait):
    values = torch.arange(4, device="npu") * 2
    wait(side)
    with torch.npu.stream(side):
        assert values.sum().item() == 12
    values.mul_(2)
    with torch.npu.stream(side), race("aten::sum", "aten::mul_"):
        values.sum()


def test_an_event_covers_only_the_work_before_it(side):
    values = torch.zeros(4, device="npu")
    wait_for_event(side)
    values.add_(1)
    with torch.npu.stream(side), race("aten::neg", "aten::add_"):
        values.neg()


def test_a_write_needs_a_wait_after_a_read_but_two_reads_do_not(side):
    values = torch.ones(4).npu()
    with torch.npu.stream(side):
        values.exp()
    values.cos()
    with pytest.raises(RuntimeError, match=r"aten::zero_ .* writes .*aten::exp .* reading"):
        values.zero_()


@pytest.mark.parametrize(
    ("read", "name"), [(torch.Tensor.item, "item"), (torch.Tensor.cpu, "aten::copy_")]
)
def test_reading_back_waits_only_for_the_current_stream(side, read, name):
    with torch.npu.stream(side):
        total = torch.ones(4, device="npu").sum()
    with race(name, "aten::sum"):
        read(total)


@pytest.mark.parametrize("dimension", [0, 1])
def test_streams_may_write_different_parts_of_one_tensor(side, dimension):
    whole = torch.zeros(4, 4).npu()
    first, second = whole.chunk(2, dimension)
    first.add_(1)
    with torch.npu.stream(side):
        second.add_(2)
        torch.zeros_like(first)
    with race("aten::sum", "aten::add_"):
        whole.sum()


def test_memory_that_is_used_again_has_no_history(side):
    size = 5 << 20  # large, so that no block of an earlier test fits better
    values = torch.zeros(size).npu()
    address = values.data_ptr()
    with torch.npu.stream(side):
        values.add_(1)
    del values
    assert torch.ones(size, device="npu").data_ptr() == address


def test_a_copy_between_devices_orders_both_current_streams(side):
    there = torch.arange(3, device="npu:0").to("npu:1")
    assert (there + 1).to("npu:0").tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    "read",
    [
        lambda x: x.sum(),
        lambda x: x[0].item(),
        lambda x: x.tolist(),
        lambda x: x.numpy(),
        lambda x: x.clone(),
        lambda x: x.view(2, 2).double(),
    ],
)
def test_the_host_must_wait_for_a_non_blocking_copy(read):
    source = torch.ones(4, device="npu")
    early = source.to("cpu", non_blocking=True)
    assert early.is_pinned() and early[1:].shape == torch.empty_like(early[1:]).shape
    with pytest.raises(RuntimeError, match="on the host reads memory that aten::copy_ on stream"):
        read(early)
    late = source.to("cpu", non_blocking=True)
    assert late.to("npu", non_blocking=True).sum().item() == 4  # the stream keeps these in order
    read(late)
    assert "TESTING" not in str(torch._C._dispatch_keys(late.add_(1)))


def test_a_replay_is_work_of_the_stream_that_starts_it(side):
    values, graph = torch.zeros(2, device="npu"), torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        values.add_(1)
    assert values.tolist() == [0, 0]
    with torch.npu.stream(side):
        graph.replay()
    with race("aten::neg", "aten::add_"):
        values.neg()


def test_the_result_of_a_graph_needs_a_replay():
    values, graph = torch.ones(2, device="npu"), torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        first = values * 2
        second = first + 1
    with pytest.raises(RuntimeError, match="aten::sum reads a result of a graph that has not been"):
        first.sum()
    graph.replay()
    assert second.tolist() == [3, 3]


def test_graphs_that_share_memory_and_run_at_once_are_a_limit(side):
    graphs, pool = [torch.npu.NPUGraph() for _ in range(2)], torch.npu.graph_pool_handle()
    for graph in graphs:
        with torch.npu.graph(graph, pool=pool):
            torch.ones(2, device="npu")
    limits_met()
    for graph in graphs:
        graph.replay()
    assert limits_met() == []
    with torch.npu.stream(side):
        graphs[0].replay()
    assert limits_met() == ["graphs that share memory and run at once"]


def test_a_race_in_a_loss_counts_only_if_its_value_is_used(side):
    leaf = torch.ones(2).npu().requires_grad_()
    with torch.npu.stream(side):
        hidden = leaf * 3
    loss = hidden.sum()
    loss.backward()
    with race("aten::sum", "aten::mul"):
        loss.item()


@pytest.mark.skipif(not hasattr(torch.npu, "_sleep"), reason="this torch has no npu._sleep")
def test_kernels_before_a_sleep_are_over_but_those_behind_it_are_not(side):
    values = torch.zeros(2, device="npu")
    with torch.npu.stream(side):
        torch.npu._sleep(1000)
        values.add_(1)
    torch.npu._sleep(1000)
    with race("aten::neg", "aten::add_"):
        values.neg()


def test_backward_waits_for_the_streams_of_forward(side):
    leaf = torch.ones(2).npu().requires_grad_()
    with torch.npu.stream(side):
        hidden = leaf * 3
    torch.npu.current_stream().wait_stream(side)
    hidden.square().sum().backward()
    assert leaf.grad.tolist() == [18, 18]
