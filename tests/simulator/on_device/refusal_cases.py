"""Calls that NPUs refused in public reports, and their neighbours that NPUs take."""

import itertools

import pytest
import torch
import torch_npu
from recorded_limits import limits_met
from torch.nn import functional
from torch.testing import assert_close


def ones(*shape, dtype=torch.float32):
    return torch.ones(shape, dtype=dtype).npu()


def nine_dimensions():
    return torch.arange(512.0).view([2] * 9).npu()


def refused(*words):
    pattern = r"[\s\S]*".join([*words, r"Predicted by porter's simulator for A2, from \S+"])
    return pytest.raises(RuntimeError, match=pattern)


def doubles(*shape):
    """`.npu()` and `.double()` give float32."""
    return torch.ones(shape, dtype=torch.float64, device="npu")


def test_a_refusal_has_the_words_of_hardware_and_is_no_limit_of_the_simulator():
    limits_met()
    with refused(
        "call aclnnRepeatInterleave.* failed, error code is 161002",
        "ERR00100 PTA call acl api failed",
        r"EZ1001\): Tensor self not implemented for DT_DOUBLE, should be in dtype support list",
    ) as raised:
        doubles(3).repeat_interleave(2)
    assert raised.type is RuntimeError and "aclnnRepeatInterleave" in str(raised.value)
    assert limits_met() == []
    assert ones(3).repeat_interleave(2).tolist() == [1] * 6


def test_one_dtype_works_in_one_operator_and_not_in_another():
    assert (doubles(2, 2) + doubles(2, 2)).sum().item() == 8
    with refused("aclnnMm", "DT_DOUBLE"):
        doubles(2, 2).mm(doubles(2, 2))
    complex_ones = ones(3, dtype=torch.complex64)
    assert (complex_ones * 2j).tolist() == [2j] * 3
    with refused("aclnnIndex", "DT_COMPLEX64"):
        complex_ones[torch.tensor([0, 2]).npu()]


def test_a_refused_call_writes_nothing_and_is_refused_again():
    values = doubles(2)
    for _ in range(2):
        with refused("DT_DOUBLE"):
            values.masked_fill_(ones(2, dtype=torch.bool), 5)
    assert values.tolist() == [1, 1]


@pytest.mark.parametrize(
    "call",
    [
        lambda x: x.clone(),
        lambda x: torch.empty_like(x).copy_(x),
        lambda x: x.permute(*range(8, -1, -1)).contiguous(),
        lambda x: x.permute(*range(8, -1, -1)).reshape(-1),
        lambda x: x + 1,
    ],
)
def test_nine_dimensions_are_too_many_for_a_kernel(call):
    with refused("161002", "cannot be larger than 8 dimensions"):
        call(nine_dimensions())


def test_nine_dimensions_can_be_viewed_and_transferred():
    assert nine_dimensions().cpu().sum() == nine_dimensions().view([2] * 7 + [4]).sum().cpu()


def test_randn_in_complex32():
    with refused("aclnnInplaceNormal", "DT_COMPLEX32"):
        torch.randn(2, dtype=torch.complex32, device="npu")


def test_a_cast_to_float8():
    with refused("call aclnnInplaceCopy failed, error code is 561103"):
        ones(2).to(torch.float8_e4m3fn)
    weights = torch.ones(2).to(torch.float8_e4m3fn).npu()
    assert weights.clone().cpu().float().tolist() == [1, 1]


def test_backward_kernels_have_limits_too():
    result = doubles(2).requires_grad_().softmax(0).sum()
    with refused("aclnnSoftmaxBackward", "DT_DOUBLE"):
        result.backward()


def test_the_limit_is_that_of_the_operator_which_the_kernel_calls():
    small, wide = ones(2, dtype=torch.int8), ones(2, dtype=torch.int32)
    assert torch.remainder(small, wide + 1).tolist() == [1, 1]
    with refused("aclnnRemainderTensorTensor", "DT_INT8"):
        torch.remainder(small, small)


def test_a_number_in_first_place_takes_another_operator():
    if torch.__version__ >= "2.15":
        pytest.skip("this torch has no call of aclnnAddV3 on an A2")
    assert torch.add(doubles(1), 1.5).tolist() == [2.5]
    with refused("aclnnAddV3", "DT_DOUBLE"):
        torch.add(1.5, doubles(1))


def test_the_dimensions_that_an_index_skips_have_no_dtype():
    values, index = ones(2, 3, 4), torch.tensor([0, 1], device="npu")
    values[..., index] = values[:, :, index] * 2
    assert values.sum().item() == 36


def test_an_operator_of_the_older_kind_has_limits_too():
    layer = torch.nn.GRU(16, 16).npu().bfloat16()
    with refused("DynamicGRUV2", "500002", "DT_BFLOAT16"):
        layer(ones(2, 3, 16, dtype=torch.bfloat16))


def test_an_operator_may_cast_a_result_that_torch_refuses_to_cast():
    values = torch.tensor([7, 8], device="npu")
    assert values.fmod_(torch.tensor([2.5, 5.0], device="npu")).tolist() == [2, 3]
    with pytest.raises(RuntimeError, match="can't be cast"):
        values.mul_(torch.tensor([2.5, 5.0], device="npu"))


def test_plain_calls_of_every_operator_are_not_refused():
    """A wrong limit on an operand that torch_npu makes itself would fail every such call."""
    from torch.testing._internal.common_methods_invocations import op_db

    refusals = set()
    for op in op_db:
        if torch.float32 not in op.supported_dtypes("cpu"):
            continue
        for sample in itertools.islice(op.sample_inputs("cpu", torch.float32), 2):
            try:
                moved = sample.transform(lambda x: x.npu() if torch.is_tensor(x) else x)
                op(moved.input, *moved.args, **moved.kwargs)
            except Exception as error:
                if "Predicted by porter" in str(error):
                    refusals.add(op.name)
    assert refusals == {"chalf"}  # a cast to complex32


def test_fake_tensors_reach_no_kernel():
    with torch._subclasses.FakeTensorMode():
        assert (doubles(2, 3) @ doubles(3, 4)).shape == (2, 4)


def test_the_simulators_own_steps_are_not_refused():
    # Its dropout calls `arange` on uint8, which an NPU does not have.
    with refused("aclnnArange", "DT_UINT8"):
        torch.arange(8, dtype=torch.uint8, device="npu")
    assert set(functional.dropout(ones(256)).tolist()) == {0, 2}


@pytest.mark.parametrize(
    "draw",
    [
        lambda x: x.bernoulli_(0.5),
        lambda x: torch.bernoulli(x),
        lambda x: torch.randperm(4, device="npu"),
        lambda x: functional.rrelu(x, training=True),
    ],
)
def test_a_graph_cannot_capture_some_random_operators(draw):
    values = ones(4)
    refusal = pytest.raises(RuntimeError, match="during NPU graph capture")
    with refusal, torch.npu.graph(torch.npu.NPUGraph()):
        draw(values)
    assert draw(values).shape == (4,)


def test_fused_attention_does_not_broadcast_a_mask():
    query, padding = ones(2, 3, 8, 16, dtype=torch.half), ones(2, 1, 1, 8, dtype=torch.bool)
    with refused("aclnnFlashAttentionScore failed, error code is 561103", "atten_mask shape"):
        torch_npu.npu_fusion_attention(query, query, query, 3, "BNSD", atten_mask=padding)
    # Most releases of torch_npu expand a mask first, unless it has a single dimension.
    expands = not torch_npu.__version__.startswith(("2.8.0", "2.9.1"))
    mask = padding[0, 0, 0] if expands else padding
    with refused("unsupported atten_mask shape"):
        functional.scaled_dot_product_attention(query, query, query, mask)


@pytest.mark.parametrize("how", ["plain", "causal", "mask", "float mask", "grouped"])
def test_attention_agrees_with_the_cpu(how):
    torch.manual_seed(0)
    heads = 2 if how == "grouped" else 4
    inputs = [torch.randn(2, 4, 5, 8), torch.randn(2, heads, 6, 8), torch.randn(2, heads, 6, 8)]
    mask = {"mask": torch.ones(5, 6).tril(1).bool(), "float mask": torch.randn(5, 6)}.get(how)
    seen = []
    for device in ("npu", "cpu"):
        leaves = [each.to(device).requires_grad_() for each in inputs]
        result = functional.scaled_dot_product_attention(
            *leaves,
            None if mask is None else mask.to(device),
            is_causal=how == "causal",
            enable_gqa=how == "grouped",
        )
        seen.append([result, *torch.autograd.grad(result.sin().sum(), leaves)])
    assert_close(*seen, check_device=False)


def test_the_backward_pass_of_attention_drops_the_same_weights():
    query, value = ones(1, 1, 8, 8), torch.eye(8).view(1, 1, 8, 8).npu().requires_grad_()
    weights = functional.scaled_dot_product_attention(query, query, value, dropout_p=0.5)
    state = torch.npu.get_rng_state()
    weights.backward(value.detach())
    assert set(weights.flatten().tolist()) == {0, 0.25}
    assert_close(value.grad, weights.mT)
    assert torch.npu.get_rng_state().equal(state)


@pytest.mark.parametrize(
    ("layout", "arrange"),
    [
        ("BSND", lambda x: x.transpose(1, 2)),
        ("BSH", lambda x: x.transpose(1, 2).flatten(2)),
        ("SBH", lambda x: x.permute(2, 0, 1, 3).flatten(2)),
    ],
)
def test_layouts_of_fused_attention(layout, arrange):
    inputs = torch.randn(3, 2, 4, 5, 8, generator=torch.Generator().manual_seed(0))
    result = torch_npu.npu_fusion_attention(*(arrange(x).npu() for x in inputs), 4, layout)[0]
    assert_close(result.cpu(), arrange(functional.scaled_dot_product_attention(*inputs, scale=1)))


def test_an_empty_tensor_in_the_place_of_an_absent_operand_is_not_refused():
    limits_met()
    left, right = ones(1, 5, dtype=torch.int8), ones(5, 8, dtype=torch.int8)
    with pytest.raises(RuntimeError, match="Not simulated by porter: `npu::npu_quant_matmul`"):
        torch_npu.npu_quant_matmul(left, right, ones(1), output_dtype=torch.float16)
    with refused("DT_DOUBLE"):
        doubles(0).masked_fill_(ones(0, dtype=torch.bool), 5)
