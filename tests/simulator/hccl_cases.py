"""Cases for test_compile_and_hccl.py, which runs this file in two processes at once."""

import copy
import functools
import os

import pytest
import torch
import torch.distributed as dist
import torch_npu
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, Replicate, Shard, distribute_tensor
from torch.nn.parallel import DistributedDataParallel
from torch.testing import assert_close

from porter.simulator.limits import not_simulated
from porter.torch_compat import find

RANK = int(os.environ["RANK"])
npu = functools.partial(torch.tensor, device="npu")


@pytest.fixture(scope="module", autouse=True)
def group():
    torch.npu.set_device(RANK)
    dist.init_process_group("hccl", f"file://{os.environ['STORE']}", rank=RANK, world_size=2)
    yield
    dist.destroy_process_group()


def test_the_backend_is_torch_npus_own():
    backend = dist.group.WORLD._get_backend(torch.device("npu"))
    assert isinstance(backend, torch_npu._C._distributed_c10d.ProcessGroupHCCL)
    with pytest.raises(RuntimeError, match="BAND with HCCL"):
        dist.all_reduce(npu([1]), dist.ReduceOp.BAND)


def test_reductions():
    op = dist.ReduceOp
    expected = {op.SUM: [8, 8], op.PRODUCT: [12, 15], op.MAX: [6, 5], op.MIN: [2, 3]}
    for dtype in (torch.int8, torch.int16, torch.int64, torch.half, torch.bfloat16):
        for reduction, values in expected.items():
            x = npu([[2, 5], [6, 3]][RANK], dtype=dtype)
            if reduction == op.PRODUCT and dtype in (torch.int16, torch.bfloat16):
                with pytest.raises(RuntimeError, match=r"(?s)error code is 5.*Predicted by porter"):
                    dist.all_reduce(x, reduction)
                continue
            dist.all_reduce(x, reduction)
            assert_close(x, npu(values, dtype=dtype))
    x = npu([1.0 + RANK])
    dist.all_reduce(x, op.AVG, async_op=True).wait()
    assert x.tolist() == [1.5]
    flags = npu([False, RANK == 1])
    dist.all_reduce(flags)
    assert flags.tolist() == [False, True]


@pytest.mark.parametrize("other", [torch.int32, torch.half])
def test_ranks_that_reduce_different_dtypes_all_raise(other):
    x = npu([1, 2], dtype=[torch.float32, other][RANK])
    for reduce in (dist.all_reduce, functools.partial(dist.reduce, dst=0)):
        with pytest.raises(RuntimeError, match="rank 0 calls sum on float32, rank 1 calls sum on "):
            reduce(x)
    assert x.tolist() == [1, 2]


def test_ranks_that_pass_different_sizes_all_raise():
    with pytest.raises(RuntimeError, match="Rank 0 sends 4 bytes, but rank 1 expects 8"):
        dist.broadcast(npu([1.0] * (1 + RANK)), src=0)


def test_rooted_collectives():
    x = npu([1.0, 10.0]) * (RANK + 1)
    dist.reduce(x, dst=1)
    assert x.tolist() == [[1, 10], [3, 30]][RANK]
    dist.broadcast(x, src=1)
    assert x.tolist() == [3, 30]
    dist.scatter(x, [npu([1.0, 2.0]), npu([3.0, 4.0])] if RANK else None, src=1)
    assert x.tolist() == [[1, 2], [3, 4]][RANK]


def test_gathering_and_scattering():
    whole = npu([0, 0, 0, 0])
    mine = whole.chunk(2)[RANK].fill_(RANK + 1)
    dist.all_gather_into_tensor(whole, mine)  # in place, as FSDP does it
    assert whole.tolist() == [1, 1, 2, 2]
    part = npu([0, 0])
    dist.reduce_scatter_tensor(part, whole + RANK)
    assert part.tolist() == [[3, 3], [5, 5]][RANK]
    uneven = [npu([0]), npu([0, 0])]
    dist.all_gather(uneven, npu([[7], [8, 9]][RANK]))
    assert [x.tolist() for x in uneven] == [[7], [8, 9]]
    objects = [None, None]
    dist.all_gather_object(objects, "x" * RANK)
    assert objects == ["", "x"]


def test_all_to_all():
    sent, got = npu([1, 2, 3, 4]) + 10 * RANK, npu([0, 0, 0, 0])
    dist.all_to_all_single(got, sent)
    assert got.tolist() == [[1, 2, 11, 12], [3, 4, 13, 14]][RANK]
    sizes = [[1, 0], [3, 4]][RANK]
    got = npu([0] * sum(sizes))
    dist.all_to_all_single(got, sent, sizes, [[1, 3], [0, 4]][RANK])
    assert got.tolist() == [[1], [2, 3, 4, 11, 12, 13, 14]][RANK]


def test_messages():
    peer, got = 1 - RANK, npu([0])
    sending = dist.isend(npu([RANK + 5]), peer)
    dist.recv(got, peer)
    sending.wait()
    assert got.item() == peer + 5
    batch = [dist.P2POp(dist.irecv, got, peer), dist.P2POp(dist.isend, npu([RANK]), peer)]
    for work in dist.batch_isend_irecv(batch):
        work.wait()
    assert got.item() == peer


def test_a_subgroup_leaves_the_others_out():
    second, x = dist.new_group([1]), npu([RANK + 1])
    if RANK == 1:
        dist.all_reduce(x, group=second)
    dist.all_reduce(x)
    assert x.item() == 3


def test_ranks_cannot_share_a_device():
    with pytest.raises(RuntimeError, match=r"the ranks use NPUs \[0, 0\]"):
        dist.all_reduce(torch.ones(1, device="npu:0"), group=dist.new_group())


def test_a_captured_collective_is_not_simulated():
    x = npu([1.0])
    dist.all_reduce(x)
    with pytest.raises(RuntimeError) as caught, torch.npu.graph(torch.npu.NPUGraph()):
        dist.all_reduce(x)
    assert "HcclAllReduce" in not_simulated(str(caught.value))


def test_data_parallel_gradients_are_those_of_the_whole_batch():
    for wrap in (DistributedDataParallel, fully_shard):
        torch.manual_seed(0)
        alone, batch = torch.nn.Linear(4, 6).npu(), torch.randn(8, 4).npu()
        model = wrap(copy.deepcopy(alone))
        alone(batch).square().mean().backward()
        model(batch.chunk(2)[RANK]).square().mean().backward()
        for parameter, expected in zip(model.parameters(), alone.parameters(), strict=True):
            grad = parameter.grad
            grad = grad.full_tensor() if isinstance(grad, DTensor) else grad
            assert_close(grad, expected.grad)


def test_dynamo_compiles_nothing_below_a_collective_or_a_kernel():
    @torch.compiler.disable(recursive=False)  # as the code of FSDP is
    def eager(x):
        dist.all_reduce(x)
        torch.ops.aten.native_dropout(x, 0.5, True)

    graphs, x = [], npu([1.0, 2.0])
    torch.compile(lambda x: eager(x), backend=lambda graph, _: graphs.append(graph) or graph)(x)
    assert (x.tolist(), graphs) == ([2, 4], [])


def test_dtensor_matmul():
    mesh, a = init_device_mesh("npu", (2,)), torch.arange(20.0).view(5, 4).npu()
    product = distribute_tensor(a, mesh, [Shard(1)]) @ distribute_tensor(a.T, mesh, [Shard(0)])
    assert_close(product.redistribute(mesh, [Replicate()]).to_local(), a @ a.T)


def test_each_rank_draws_its_own_part_of_a_dtensor():
    x = distribute_tensor(torch.zeros(8, 4).npu(), init_device_mesh("npu", (2,)), [Shard(0)])
    torch.manual_seed(3)
    drawn = torch.cat([torch.rand_like(x).full_tensor() for _ in range(2)])
    assert len(drawn.cpu().unique(dim=0)) == len(drawn)


@pytest.mark.skipif(not find("rng op of DTensor"), reason="this torch has no rng op of DTensor")
def test_compiled_dtensor_randomness_equals_eager():
    x = distribute_tensor(torch.zeros(8, 4).npu(), init_device_mesh("npu", (2,)), [Shard(0)])

    def draw_twice(function):
        torch.manual_seed(3)
        return torch.cat([function(x).full_tensor() for _ in range(2)])

    eager = draw_twice(torch.rand_like)
    compiled = torch.compile(lambda x: torch.rand_like(x), backend="aot_eager", fullgraph=True)
    assert_close(draw_twice(compiled), eager)
    assert len(eager.cpu().unique(dim=0)) == len(eager)
