"""torch_npu's own kernels choose the errors and the layout, and the CPU gives the values."""

import pytest
import torch
import torch_npu
from recorded_limits import limits_met
from torch.nn import functional
from torch.testing import assert_close

from porter.results import notes


def random(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(len(shape) + sum(shape)))


def test_the_kernel_chooses_the_dtype():
    data = random(1, 2, 4, 4, 4)
    values, indices = functional.max_pool3d(data.npu(), 2, return_indices=True)
    expected = functional.max_pool3d(data, 2, return_indices=True)
    assert_close((values.cpu(), indices.cpu()), (expected[0], expected[1].int()))


def test_the_kernel_chooses_the_strides():
    data = random(3, 5).t()
    product = data.t().npu().t() * 2
    assert product.is_contiguous() and not (data * 2).is_contiguous()
    assert_close(product.cpu(), data * 2)


def test_an_out_tensor_and_a_tensor_in_place_keep_their_strides():
    data, out = random(5, 3), torch.empty(3, 5, device="npu").t()
    torch.mul(data.npu(), 2, out=out).add_(1)
    assert out.stride() == (1, 5)
    assert_close(out.cpu(), data * 2 + 1)


def test_an_error_of_the_kernel_is_the_calls_error():
    data = torch.ones(1, 2, 4, 4, device="npu")
    with pytest.raises(RuntimeError, match=r"dilation[\s\S]*ERR01\d+ OPS"):
        functional.max_pool2d(data, 2, dilation=(1, 1, 1))


def test_a_bad_call_that_the_kernel_takes_keeps_the_cpus_error():
    with pytest.raises((IndexError, RuntimeError), match=r"out of (range|bounds)"):
        torch.ones(2, device="npu").index_select(0, torch.tensor([5], device="npu"))


@pytest.mark.parametrize(
    "call",
    [
        lambda x: x.nonzero(),
        lambda x: x[x > 0],
        lambda x: x.masked_select(x < 0),
        lambda x: x.unique(return_inverse=True, return_counts=True),
        lambda x: x.flatten().unique_consecutive(return_counts=True),
        lambda x: x.flatten().abs().long().bincount(),
        lambda x: x.repeat_interleave(x[:, 0].abs().long(), 0),
        lambda x: functional.one_hot(x.abs().long()),
    ],
)
def test_a_kernel_whose_result_depends_on_values(call):
    data = (random(4, 6) * 2).round()
    assert_close(call(data.npu()), call(data), check_device=False)


def test_a_warning_is_given_once():
    values, mask = torch.ones(4, 4, device="npu"), torch.tensor([1, 0, 0, 1], device="npu").byte()
    with pytest.warns(UserWarning, match="uint8 is now deprecated") as warnings:
        values.index_put_([mask], torch.ones(2, 4, device="npu"), accumulate=True)
    assert len(warnings) == 1 and values.sum().item() == 24


def test_a_silent_move_to_the_cpu_is_a_fallback():
    if not torch._C._dispatch_has_kernel_for_dispatch_key(
        "aten::scatter_reduce.two", "PrivateUse1"
    ):
        pytest.skip("this torch has no kernel for scatter_reduce")
    values, index = torch.zeros(2, device="npu"), torch.tensor([0, 0], device="npu")
    limits_met()
    assert (values + 1).sum().item() == 2
    assert limits_met([notes.FALLBACK]) == []
    assert values.scatter_reduce(0, index, values + 1, "amax").tolist() == [1, 0]
    assert limits_met([notes.FALLBACK]) == ["aten::scatter_reduce"]


def test_a_shape_for_which_the_cpu_has_no_values_is_not_simulated():
    limits_met()
    torch.nn.LSTM(2, 3).npu()(torch.ones(4, 1, 2, device="npu"))
    assert limits_met() == []
    # torch_npu's kernel ignores the projection.
    torch.nn.LSTM(2, 3, proj_size=2).npu()(torch.ones(4, 1, 2, device="npu"))
    assert limits_met() == [
        "the values of aten::lstm.input in the shape [4, 1, 3], where the CPU gives [4, 1, 2]"
    ]


def test_an_lstm_on_a_packed_sequence_is_not_simulated():
    packed = torch.nn.utils.rnn.pack_padded_sequence(torch.ones(3, 2, 2, device="npu"), [3, 1])
    with pytest.raises(RuntimeError, match=r"Not simulated by porter: `the values of aten::lstm"):
        torch.nn.LSTM(2, 3).npu()(packed)


def test_a_graph_cannot_capture_an_operator_of_the_older_kind():
    layer, data = torch.nn.GRU(2, 2).npu(), torch.ones(1, 2, 2, device="npu")
    refusal = pytest.raises(RuntimeError, match="Cannot run aclop operators during NPU graph")
    with refusal, torch.npu.graph(torch.npu.NPUGraph()):
        layer(data)


@pytest.mark.parametrize(
    "draw",
    [
        lambda x: x.uniform_(),
        lambda x: x.normal_(),
        lambda x: torch.rand_like(x),
        lambda x: torch.randint(9, x.shape, device="npu"),
        lambda x: functional.dropout(x),
    ],
)
def test_a_call_draws_once(draw):
    values = torch.ones(8, device="npu")
    torch.npu.manual_seed(1)
    draw(values)
    assert torch.npu.default_generators[0].get_offset() == 12


def test_a_result_is_allocated_once():
    values = torch.ones(1 << 18, device="npu")
    torch.npu.reset_peak_memory_stats()
    before = torch.npu.memory_stats()
    result = values.sin()
    after = torch.npu.memory_stats()
    assert after["allocation.all.allocated"] - before["allocation.all.allocated"] == 1
    assert after["allocated_bytes.all.peak"] - before["allocated_bytes.all.current"] < 2 << 20
    assert result.nbytes == 1 << 20


def test_a_replay_does_each_call_once():
    values, graph = torch.zeros(3, device="npu"), torch_npu.npu.NPUGraph()
    with torch.npu.graph(graph):
        values.add_(1)
        values[1:] += torch.ones(2, device="npu")
        noise = torch.rand(3, device="npu")
    graph.replay()
    first = noise.clone()
    graph.replay()
    assert values.tolist() == [2, 4, 4] and not noise.equal(first)


def probabilities(x):
    return x.softmax(-1)


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        *(
            (torch.matmul, [left, right])
            for left in [(3,), (2, 3), (4, 1, 2, 3)]
            for right in [(3,), (3, 5), (6, 3, 5)]
        ),
        (functional.l1_loss, [(3, 4), (3, 4)]),
        (functional.logsigmoid, [(3, 4)]),
        (lambda x: x.repeat_interleave(2, 1), [(3, 4)]),
        (lambda x: functional.max_pool2d(x, 2), [(1, 2, 4, 4)]),
        (lambda x: functional.max_pool3d(x, 2), [(1, 2, 4, 4, 4)]),
        (lambda x, y: functional.layer_norm(x, [4], y), [(3, 4), (4,)]),
        (
            lambda x, y: functional.kl_div(x, probabilities(y).detach(), reduction="sum"),
            [(3, 4)] * 2,
        ),
        (
            lambda x, y: functional.binary_cross_entropy_with_logits(x, probabilities(y).detach()),
            [(3, 4), (3, 4)],
        ),
    ],
)
def test_torch_npus_own_derivatives_agree_with_the_cpu(function, shapes):
    seen = []
    for device in ("npu", "cpu"):
        leaves = [
            (random(*each) + at).to(device).requires_grad_() for at, each in enumerate(shapes)
        ]
        function(*leaves).sin().sum().backward()
        seen.append([leaf.grad for leaf in leaves])
    assert_close(*seen, check_device=False, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("p", [1, 2, torch.inf])
def test_the_derivative_of_renorm(p):
    if not hasattr(torch.ops.npu, "npu_renorm_backward"):
        pytest.skip("this torch has no derivative of its own for renorm")
    test_torch_npus_own_derivatives_agree_with_the_cpu(lambda x: x.renorm(p, 0, 1.5), [(3, 4)])


@pytest.mark.parametrize("devices", [("npu", "cpu"), ("cpu", "npu"), ("npu", "cpu", "npu")])
def test_a_tensor_on_the_host_in_a_list_is_changed_once(devices):
    tensors = [torch.full((2,), 3.0, device=device) for device in devices]
    torch._foreach_mul_(tensors, [tensor.clone() for tensor in tensors])
    assert [tensor.tolist() for tensor in tensors] == [[9, 9]] * len(devices)


def allow_private_formats(allowed):
    torch.npu.config.allow_internal_format = allowed


@pytest.mark.parametrize("view", [lambda x: x, lambda x: x.mT, lambda x: x[1:, :, ::2]])
@pytest.mark.parametrize("private", [3, 29])
def test_a_cast_to_a_private_format_copies_unless_such_formats_are_allowed(view, private, request):
    data = random(2, 3, 15, 17)
    source = view(data.npu())
    request.addfinalizer(lambda: allow_private_formats(False))
    allow_private_formats(False)
    cast = torch_npu.npu_format_cast(source, private)
    source.zero_()
    assert torch_npu.get_npu_format(cast) == torch_npu.get_npu_format(source)
    assert torch.equal(cast.cpu(), view(data))
    allow_private_formats(True)
    with pytest.raises(RuntimeError, match="Not simulated by porter: `a cast to a private format`"):
        torch_npu.npu_format_cast(source, private)
