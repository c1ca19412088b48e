import copy
import ctypes
import random

import numpy
import pytest
import torch
import torch_npu
from recorded_limits import limits_met
from torch import nn
from torch.testing import assert_close

from porter.runtime import cpu_fallback
from porter.simulator.limits import not_simulated


@pytest.fixture(autouse=True)
def no_fallback(capfd):
    """A fallback inside one of porter's kernels would be blamed on the test that called it."""
    yield
    fallbacks = cpu_fallback.named_in_warnings(capfd.readouterr().err)
    assert set(fallbacks) <= {"aten::_to_sparse"}  # torch_npu 2.8 has no kernel for it


def test_the_real_wheel_runs():
    assert torch_npu._C.__file__.endswith(".so")
    assert torch.npu.device_count() == 2
    assert torch.npu.get_device_name(1) == "Ascend910B1"
    result = torch.arange(4, device="npu:1") * 2
    assert (result.device, result.tolist()) == (torch.device("npu:1"), [0, 2, 4, 6])
    assert torch.npu.current_device() == 0


def test_quirks_of_torch_npu_are_kept():
    assert torch.ones(2, device="npu").double().dtype == torch.float32
    with pytest.raises(RuntimeError, match="only supported contiguous memory format"):
        torch.ones(1, 2, 3, 4, device="npu").contiguous(memory_format=torch.channels_last)


def test_random_programs_of_views_and_writes_agree_with_the_cpu():
    steps = [
        lambda x: x.transpose(0, -1),
        lambda x: x[..., ::2],
        lambda x: x[len(x) // 2 :],
        lambda x: x.conj(),
        lambda x: x.clone(),
        lambda x: x.mul_(1 + 2j),
        lambda x: x.copy_(x.flip(0)),
        lambda x: x.cumsum(0),
        lambda x: x * x.mH.mT,
        lambda x: torch.cat([x, -x], out=x.new_empty(0)),
        lambda x: torch.add(x, 2, out=x),
        lambda x: x.index_select(0, torch.tensor([0], device=x.device)),
    ]
    for seed in range(150):
        host = torch.randn(
            4, 6, dtype=torch.complex64, generator=torch.Generator().manual_seed(seed)
        )
        bases = results = [host, host.npu()]
        for step in random.Random(seed).choices(steps, k=6):
            results = [step(each) for each in results]
        assert_close(results[1].cpu(), results[0])
        assert_close(bases[1].cpu(), bases[0])


def test_out_grows_in_device_memory_and_keeps_its_views():
    out = torch.empty(0, device="npu")
    storage = out.untyped_storage()
    before = torch.npu.memory_allocated()
    assert torch.add(torch.ones(40, 30, device="npu").t(), 1, out=out) is out
    assert out.shape == (30, 40) and out.eq(2).all()
    assert storage.nbytes() == 4800 <= torch.npu.memory_allocated() - before


def test_a_factory_can_make_its_result_elsewhere():
    values = torch.ones(2, device="npu")
    assert [torch.ones_like(values, device=d).device.type for d in ("meta", "cpu")] == [
        "meta",
        "cpu",
    ]


def test_overlap_is_seen():
    values = torch.arange(6.0, device="npu")
    with pytest.raises(RuntimeError, match="refer to a single memory location"):
        values[1:].add_(values[:-1])


def test_a_lazy_clone_is_not_written_through():
    original = torch.zeros(3, device="npu")
    torch._lazy_clone(original).add_(1)
    assert original.tolist() == [0, 0, 0]


@pytest.mark.parametrize("other", ["cpu", "npu:1"])
def test_mixed_devices_are_refused(other):
    here, there = torch.ones(2, device="npu:0"), torch.ones(2, device=other)
    for mixed in (lambda: here + there, lambda: torch.cat([here, there]), lambda: there.add_(here)):
        with pytest.raises(RuntimeError, match="same device"):
            mixed()
    with pytest.raises(RuntimeError, match=f"(output with|out tensor to have) device .*{other}"):
        torch.neg(here, out=there)
    assert there.copy_(here * 3).tolist() == [3, 3]


def test_scalars_and_indices_may_stay_on_the_host():
    values = torch.arange(3, device="npu", dtype=torch.float16)
    assert (values * torch.tensor(2.0)).dtype == torch.float16
    assert values[torch.tensor([2, 0])].tolist() == [2, 0]
    with pytest.raises(RuntimeError, match=r"same device|indices should be either on cpu"):
        torch.ones(3)[torch.tensor([0], device="npu")]


def test_cpu_autocast_does_not_reach_the_device():
    with torch.autocast("cpu", dtype=torch.bfloat16):
        result = nn.Conv1d(2, 2, 1).npu()(torch.ones(1, 2, 3, device="npu"))
    assert result.dtype == torch.float32


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.LSTM(4, 5, num_layers=2, bidirectional=True),
        lambda: nn.GRU(4, 5, bias=False),
        lambda: nn.GRU(4, 5),
        lambda: nn.TransformerEncoderLayer(4, 2, 8, dropout=0),
        lambda: nn.Sequential(nn.Conv1d(3, 3, 2), nn.BatchNorm1d(3), nn.MaxPool1d(2)),
    ],
)
def test_models_agree_with_the_cpu(make):
    torch.manual_seed(0)
    host, data, seen = make(), torch.randn(2, 3, 4), []
    for model, device in ((copy.deepcopy(host).npu(), "npu"), (host, "cpu")):
        output = model(data.to(device))
        output = output[0] if isinstance(output, tuple) else output
        output.sin().sum().backward()
        seen.append([output, *model.buffers(), *(each.grad for each in model.parameters())])
    assert_close(*seen, check_device=False, atol=1e-4, rtol=1e-4)


def test_the_steps_of_sync_batch_norm_make_a_batch_norm():
    torch.manual_seed(0)
    host = nn.BatchNorm1d(3)
    nn.init.normal_(host.weight)
    norm = copy.deepcopy(host).npu().requires_grad_(False)
    data, gradient = torch.randn(5, 3, 2, requires_grad=True), torch.randn(5, 3, 2)
    expected = host(data)
    expected.backward(gradient)

    whole, counts = data.detach().npu(), torch.tensor([4.0, 6.0], device="npu")
    parts = [torch.batch_norm_stats(part, norm.eps) for part in whole.split([2, 3])]
    running = norm.running_mean, norm.running_var
    stats = torch.batch_norm_gather_stats_with_counts(
        whole, *map(torch.stack, zip(*parts, strict=True)), *running, 0.1, norm.eps, counts
    )
    output = torch.batch_norm_elemt(whole, norm.weight, norm.bias, *stats, norm.eps)
    operands = gradient.npu(), whole, *stats, norm.weight
    *sums, for_weight, for_bias = torch.batch_norm_backward_reduce(*operands, True, True, True)
    for_data = torch.batch_norm_backward_elemt(*operands, *sums, counts.int())
    assert_close(
        [output, *running, for_data, for_weight, for_bias],
        [
            expected,
            host.running_mean,
            host.running_var,
            data.grad,
            host.weight.grad,
            host.bias.grad,
        ],
        check_device=False,
    )


def test_a_product_can_widen():
    if "aten::mm.dtype" not in torch._C._dispatch_get_registrations_for_dispatch_key("PrivateUse1"):
        pytest.skip("this torch has no out_dtype")
    matrix = torch.full((2, 2), 300.0, device="npu", dtype=torch.float16)
    assert torch.mm(matrix, matrix, out_dtype=torch.float32).tolist() == [[180_000] * 2] * 2


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_large_product_in_half_precision_is_rounded_once(dtype):
    torch.manual_seed(0)
    bias, left, right = (torch.randn(2, 256, 256).to(dtype) for _ in range(3))
    for product, operands in [
        (torch.mm, (left[0], right[0])),
        (torch.addmm, (bias[0, 0], left[0], right[0].t())),
        (torch.bmm, (left.mT, right)),
        (torch.baddbmm, (bias, left, right)),
    ]:
        expected = product(*(each.float() for each in operands)).to(dtype)
        assert_close(product(*(each.npu() for each in operands)).cpu(), expected, atol=0, rtol=0)


@pytest.mark.parametrize(
    ("op", "shapes"),
    [
        (torch.nn.functional.conv3d, [(2, 4, 6, 6, 6), (3, 4, 3, 3, 3)]),
        (lambda *both: torch.grid_sampler(*both, 0, 0, False), [(1, 2, 40, 40), (1, 9, 9, 2)]),
    ],
)
def test_these_gradients_in_half_precision_are_rounded_once(op, shapes):
    def gradients(device, dtype):
        torch.manual_seed(0)
        inputs = [torch.randn(shape).half().to(device, dtype).requires_grad_() for shape in shapes]
        found = torch.autograd.grad(op(*inputs).sum(), inputs)
        return [each.cpu().half() for each in found]

    assert_close(gradients("npu", torch.half), gradients("cpu", torch.float), atol=1e-4, rtol=1e-3)


def test_a_product_of_float16_and_float32_is_not_simulated():
    single = torch.ones(2, 2, device="npu")
    half = single.half()
    for call in (
        lambda: half.mm(single),
        lambda: single[None].bmm(half[None]),
        lambda: torch.nn.LSTMCell(2, 2).npu()(half),
    ):
        with pytest.raises(RuntimeError, match=r"Not simulated by porter: `\S+ with these dtypes"):
            call()


def test_npu_transpose():
    values = torch.arange(24, device="npu").view(2, 3, 4)
    result = torch_npu.npu_transpose(values, (2, 0, 1))
    assert result.is_contiguous() and result.equal(values.permute(2, 0, 1))


def test_sparse_tensors_are_made_by_torch_npus_own_code():
    dense = torch.eye(3, device="npu")
    assert dense.to_sparse().neg().to_dense().equal(-dense)


def test_memory_can_be_read_just_outside_a_segment():
    segment = torch.empty(40 << 20, dtype=torch.uint8, device="npu").untyped_storage().data_ptr()
    [size] = (s["total_size"] for s in torch.npu.memory_snapshot() if s["address"] == segment)
    assert ctypes.string_at(segment - 64, 64) == ctypes.string_at(segment + size, 64) == bytes(64)


def test_successive_draws_are_independent():
    torch.manual_seed(0)
    means = torch.stack([torch.randn(100, device="npu").mean() for _ in range(2000)]) * 10
    assert abs(means.mean()) < 0.1 and abs(means.std() - 1) < 0.1
    assert abs((means[1:] * means[:-1]).mean()) < 0.1


def test_npu_dtype_cast():
    values = torch.tensor([0.5, 3.0], device="npu", requires_grad=True)
    result = torch_npu.npu_dtype_cast(values, torch.float16)
    result.sum().backward()
    assert (result.dtype, result.tolist(), values.grad.tolist()) == (torch.half, [0.5, 3], [1, 1])


def test_the_generator_is_torch_npus():
    host_state = torch.get_rng_state()
    torch.npu.manual_seed(7)
    first, state = torch.rand(8, device="npu"), torch.npu.get_rng_state()
    second = torch.rand(8, device="npu")
    assert state.view(torch.int64).tolist() == [7, 12]
    assert not first.equal(second)
    torch.npu.set_rng_state(state)
    assert torch.rand(8, device="npu").equal(second)
    assert torch.rand(8, device="npu", generator=torch.Generator("npu").manual_seed(7)).equal(first)
    with pytest.raises(RuntimeError, match="device type for generator"):
        torch.rand(8, device="npu", generator=torch.Generator())

    torch.npu.manual_seed(7 + (1 << 40))
    assert not torch.rand(8, device="npu").equal(first)
    orders = [torch.randperm(50, device="npu") for _ in range(2)]
    assert not orders[0].equal(orders[1])
    assert torch.get_rng_state().equal(host_state)


@pytest.mark.parametrize(("count", "mask_bytes"), [(1, 16), (128, 16), (129, 32), (4000, 512)])
def test_dropout_masks_are_packed(count, mask_bytes):
    values = torch.ones(count, device="npu", requires_grad=True)
    torch.manual_seed(0)
    output, mask = torch.ops.npu._npu_dropout(values, 0.75)
    assert (mask.dtype, mask.shape) == (torch.uint8, (mask_bytes,))
    kept = numpy.unpackbits(mask.cpu().numpy(), bitorder="little")[:count]
    assert output.tolist() == (kept * 4).tolist()
    assert count < 4000 or 0.2 < kept.mean() < 0.3
    assert torch.autograd.grad(output.sum(), values)[0].equal(output)

    torch.manual_seed(0)
    eager = nn.functional.dropout(values, 0.75)
    assert eager.equal(output)
    assert torch.autograd.grad(eager.sum(), values)[0].equal(output)


@pytest.mark.parametrize(
    "allocate",
    [
        lambda: torch.empty(300 << 20, dtype=torch.uint8, device="npu"),
        lambda: torch.ones(1 << 20, 1, device="npu") + torch.ones(1 << 20, device="npu"),
        lambda: torch.arange(1 << 40, out=torch.empty(0, dtype=torch.int64, device="npu")),
        lambda: torch.ones(1, device="npu").repeat(1 << 40),
    ],
)
def test_going_past_the_memory_is_torch_npus_own_error(allocate):
    assert torch.npu.mem_get_info()[1] == 256 << 20
    with pytest.raises(torch.OutOfMemoryError, match=r"NPU out of memory.*256.00 MiB total"):
        allocate()
    assert torch.ones(2, device="npu").sum().item() == 2


def test_each_device_has_its_own_memory():
    held = [torch.empty(150 << 20, dtype=torch.uint8, device=f"npu:{index}") for index in (0, 1)]
    assert torch.npu.mem_get_info(1)[0] <= 106 << 20
    del held
    torch.npu.empty_cache()
    assert torch.npu.mem_get_info(1)[0] > 200 << 20


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda x: torch_npu.npu_swiglu(x), "npu::npu_swiglu"),
        (lambda x: torch.quantize_per_tensor(x, 1, 0, torch.qint8), "aten::quantize_per_tensor"),
        (lambda x: torch.sparse_coo_tensor(x[:1].long(), x[0]).coalesce(), "aclnnCoalesceSparse"),
        (lambda x: torch.npu.utilization(), "aclrtGetDeviceUtilizationRate"),
        (lambda x: torch.cdist(x.half(), x.half()), "cdist"),
        (
            lambda x: nn.functional.nll_loss(x, x[0].int()),
            "aten::nll_loss_forward with these dtypes",
        ),
        (lambda x: nn.functional.one_hot(x.int(), 2), "aten::one_hot with these dtypes"),
        (lambda x: x.half().inverse(), "with these dtypes"),
        (lambda x: torch.histc(x.int()), "aten::histc on Int"),
        (lambda x: torch_npu.npu_dropout_gen_mask([4], 0.5, device="npu"), "aclnnDropoutGenMask"),
    ],
)
def test_what_is_not_simulated_is_named(call, name):
    limits_met()
    with pytest.raises(RuntimeError) as raised:
        call(torch.ones(2, 2, device="npu"))
    assert name in not_simulated(str(raised.value))
    assert limits_met() == [not_simulated(str(raised.value))]
    assert limits_met() == []


@pytest.mark.parametrize(
    ("call", "dtype", "kind", "name"),
    [
        (torch.frac, torch.bool, RuntimeError, None),
        (
            lambda x: torch._softmax(x, 0, True),
            torch.half,
            RuntimeError,
            "aten::_softmax with these arguments",
        ),
        (lambda x: x @ x[:1], torch.float32, RuntimeError, None),
    ],
)
def test_a_gap_in_a_cpu_kernel_explains_only_an_uncaught_error(call, dtype, kind, name):
    limits_met()
    with pytest.raises(kind) as raised:
        call(torch.ones(2, 2, dtype=dtype).npu())
    assert not_simulated(str(raised.value)) == name
    assert limits_met() == []
