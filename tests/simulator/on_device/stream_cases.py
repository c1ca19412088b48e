import copy
import ctypes

import pytest
import torch
from recorded_limits import limits_met
from torch import nn
from torch.testing import assert_close

AN_HOUR = 3600 * 10**9  # in cycles


@pytest.mark.skipif(not hasattr(torch.npu, "_sleep"), reason="this torch has no npu._sleep")
def test_sleep_is_pending_for_events_and_for_streams_that_wait():
    limits_met()
    first, second = torch.npu.Stream(), torch.npu.Stream()
    start, end, later = (torch.npu.Event(enable_timing=True) for _ in range(3))
    with torch.npu.stream(first):
        start.record()
        torch.npu._sleep(30_000_000)
        end.record()
    second.wait_event(end)
    later.record(second)
    later.synchronize()
    assert end.query() and first.query()
    assert start.elapsed_time(later) >= start.elapsed_time(end) >= 30
    assert limits_met() == []


def test_a_busy_stream_says_so():
    runtime, handle, status = ctypes.CDLL("libascendcl.so"), ctypes.c_void_p(), ctypes.c_int()
    torch.npu.init()
    assert runtime.aclrtCreateStream(ctypes.byref(handle)) == 0
    runtime.porter_sleep(handle, ctypes.c_int64(AN_HOUR))
    assert (runtime.aclrtStreamQuery(handle, ctypes.byref(status)), status.value) == (0, 1)
    assert torch.npu.current_stream().query()
    assert runtime.aclrtDestroyStream(handle) == 0
    assert runtime.aclrtStreamQuery(handle, ctypes.byref(status)) == 107003


def test_a_device_that_is_not_there():
    with pytest.raises(RuntimeError, match="107001"):
        torch.npu.set_device(2)
    assert torch.ones(1, device="npu").device.index == 0


def test_pinned_memory():
    plain = torch.ones(4096)
    assert plain.pin_memory().is_pinned() and not plain.is_pinned()


@pytest.mark.skipif(not hasattr(torch.npu, "npurt"), reason="this torch has no npu.npurt")
def test_registered_memory():
    plain, runtime = torch.ones(4096), torch.npu.npurt()
    assert int(runtime.npuHostRegister(plain.data_ptr(), plain.nbytes, 0)) == 0
    assert plain.is_pinned()
    assert int(runtime.npuHostUnregister(plain.data_ptr())) == 0
    assert not plain.is_pinned()


def test_capture_does_nothing_and_replay_reads_fresh_inputs():
    counter, graph = torch.zeros(2, device="npu"), torch.npu.NPUGraph()
    norm = nn.BatchNorm1d(1).npu()
    with torch.npu.graph(graph):
        doubled = counter.add_(1) * 2
        norm(doubled.view(2, 1))
    assert counter.tolist() == [0, 0] and norm.running_mean.item() == 0
    graph.replay()
    assert doubled.tolist() == [2, 2] and norm.running_mean.item() == pytest.approx(0.2)
    counter.fill_(10)
    graph.replay()
    assert doubled.tolist() == [22, 22]


def test_a_graph_keeps_host_scalars_but_rereads_pinned_memory():
    scalar, pinned, graph = torch.tensor(2.0), torch.ones(2).pin_memory(), torch.npu.NPUGraph()
    back = torch.zeros(2).pin_memory()
    with torch.npu.graph(graph):
        back.copy_(pinned.to("npu", non_blocking=True) * scalar, non_blocking=True)
    assert back.tolist() == [0, 0]
    scalar.fill_(100)
    pinned.fill_(3)
    graph.replay()
    torch.npu.synchronize()
    assert back.tolist() == [6, 6]


def test_replays_draw_what_eager_code_would():
    def draw():
        return nn.functional.dropout(torch.rand(64, device="npu")) + torch.randn(64, device="npu")

    torch.manual_seed(3)
    expected = [draw() for _ in range(3)]
    torch.manual_seed(3)
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        drawn = draw()
    for each in expected[:2]:
        graph.replay()
        assert drawn.equal(each)
    assert draw().equal(expected[2])


def test_graphs_that_share_a_pool_share_addresses():
    first, second = torch.npu.NPUGraph(), torch.npu.NPUGraph()
    with torch.npu.graph(first):
        address = torch.full((8,), 1.0, device="npu").data_ptr()
    with torch.npu.graph(second, pool=first.pool()):
        result = torch.full((8,), 2.0, device="npu")
    assert result.data_ptr() == address
    second.replay()
    first.replay()
    assert result.tolist() == [1] * 8


@pytest.mark.parametrize(
    "illegal",
    [
        lambda x: x.sum().item(),
        lambda x: x.cpu(),
        lambda x: x.nonzero(),
        lambda x: x[x > 0],
        lambda x: x.copy_(torch.ones(2), non_blocking=True),
        lambda x: torch.npu.synchronize(),
        lambda x: torch.npu.current_stream().query(),
        lambda x: torch.npu.current_stream().record_event().synchronize(),
    ],
)
def test_what_is_illegal_during_capture_raises(illegal):
    values = torch.ones(2, device="npu")
    refusal = pytest.raises(RuntimeError, match=r"capturing|stream synchronize failed")
    with refusal, torch.npu.graph(torch.npu.NPUGraph()):
        illegal(values)
    assert not torch.npu.is_current_stream_capturing()
    assert values.sum().item() == 2


def test_replay_over_freed_memory_is_an_error_and_no_crash():
    large, graph = torch.zeros(30 << 20, dtype=torch.uint8, device="npu"), torch.npu.NPUGraph()
    torch.npu.empty_cache()
    with torch.npu.graph(graph):
        large[:8].add_(1)
    del large
    torch.npu.empty_cache()
    with pytest.raises(RuntimeError, match="has been freed"):
        graph.replay()


def test_graphed_callables_train_like_eager_ones():
    torch.manual_seed(0)
    eager = nn.Sequential(nn.Conv1d(2, 3, 2), nn.MaxPool1d(2), nn.Linear(2, 2)).npu()
    sample = torch.randn(4, 2, 5, device="npu")
    graphed = torch.npu.make_graphed_callables(copy.deepcopy(eager), (sample,))
    batches = torch.randn(3, 4, 2, 5, device="npu")
    for model in (eager, graphed):
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        for batch in batches:
            optimizer.zero_grad()
            model(batch).square().mean().backward()
            optimizer.step()
    assert_close(list(graphed.parameters()), list(eager.parameters()))


# Last, because some releases of torch_npu do not recover from a capture that fails to end.
def test_a_side_stream_joins_a_capture_and_must_be_waited_for():
    values, side = torch.zeros(2, device="npu"), torch.npu.Stream()

    def capture(join):
        graph = torch.npu.NPUGraph()
        with torch.npu.stream(torch.npu.Stream()):
            graph.capture_begin()
            side.wait_stream(torch.npu.current_stream())
            with torch.npu.stream(side):
                values.add_(1)
            if join:
                torch.npu.current_stream().wait_stream(side)
            graph.capture_end()
        return graph

    capture(join=True).replay()
    with pytest.raises(RuntimeError, match="unjoined"):
        capture(join=False)
    assert values.tolist() == [1, 1]
