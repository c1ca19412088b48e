"""Ascend's fused attention kernel, which torch_npu's `scaled_dot_product_attention` calls."""

from typing import Any

import torch
from torch import Tensor

from porter.simulator.limits import NotSimulated
from porter.simulator.refusals import hook
from porter.simulator.refusals.errors import INNER_ERROR, Prediction

_ALL_TOKENS = 2**31 - 1
# Of `sparse_mode`. With a causal one, the mask is a fixed triangle that says nothing new.
_BY_MASK, _CAUSAL = 0, 2
# For each layout, with H split into N and D, the order of its dimensions that gives BNSD.
_TO_BNSD = {"BNSD": (0, 1, 2, 3), "BSND": (0, 2, 1, 3), "BSH": (0, 2, 1, 3), "SBH": (1, 2, 0, 3)}
_NOT_SIMULATED = ("pse", "padding_mask", "prefix", "actual_seq_qlen", "sink", "dropout_mask")


def fusion_attention(name: str, *positional: Any, **keywords: Any) -> tuple[Any, ...]:
    """The result, each row's largest score and sum, and the state of a dropout that is not kept."""
    schema = torch._C._get_schema(name, "")
    given = {argument.name: argument.default_value for argument in schema.arguments}
    given |= dict(zip(given, positional, strict=False)) | keywords
    layout, mode, mask = given["input_layout"].upper(), given["sparse_mode"], given["atten_mask"]
    if layout not in _TO_BNSD:
        raise NotSimulated(f"{name} with the layout {layout}")

    query, key, value = (given[each] for each in ("query", "key", "value"))
    if layout.endswith("H"):
        size = query.shape[-1] // given["head_num"]
        query, key, value = (each.unflatten(-1, (-1, size)) for each in (query, key, value))
    query, key, value = (each.permute(_TO_BNSD[layout]).float() for each in (query, key, value))
    shape = (*query.shape[:3], key.shape[2])
    if mask is not None and mode == _BY_MASK:
        _check_mask(tuple(mask.shape), *shape)
    tokens = min(given["pre_tockens"], given["next_tockens"], _ALL_TOKENS)
    is_band = mode == _BY_MASK and mask is not None and tokens < max(shape[2:])
    has_extras = any(given.get(each) is not None for each in _NOT_SIMULATED)
    if has_extras or is_band or mode not in (_BY_MASK, _CAUSAL):
        raise NotSimulated(f"{name} with these arguments")
    if mask is not None and mode == _CAUSAL:
        mask = mask.new_ones(shape[2:]).triu(1)

    result, *statistics = _attend(query, key, value, mask, given["scale"], given["keep_prob"])
    result = result.to(given["query"].dtype).movedim((0, 1, 2, 3), _TO_BNSD[layout]).contiguous()
    state = [
        torch.zeros(1, dtype=torch.int64, device="cpu") if str(each.type) == "Tensor" else 0
        for each in schema.returns[4:]
    ]
    return (
        result.flatten(2) if layout.endswith("H") else result,
        *statistics,
        query.new_empty(0),
        *state,
    )


def _attend(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, scale: float, keep: float
) -> tuple[Tensor, Tensor, Tensor]:
    if (group := query.shape[1] // key.shape[1]) > 1:  # several query heads share a key head
        key, value = (each.repeat_interleave(group, 1) for each in (key, value))
    with torch.autocast("npu", enabled=False):
        scores = query @ key.mT * scale
        if mask is not None:
            scores = scores.masked_fill(mask.bool(), -torch.inf)
        result = torch.dropout(torch._safe_softmax(scores, -1), 1 - keep, keep < 1) @ value
    scores = scores.detach() if scores.shape[-1] else scores.new_zeros(*scores.shape[:3], 1)
    largest = scores.amax(-1, keepdim=True)
    total = (scores - largest).exp().sum(-1, keepdim=True)
    return result, largest.repeat(1, 1, 1, 8), total.repeat(1, 1, 1, 8)


def _check_mask(shape: tuple[int, ...], batch: int, heads: int, *rows: int) -> None:
    if shape not in (rows, (batch, heads, *rows), (batch, 1, *rows), (1, 1, *rows)):
        detail = (
            f"EZ9999: get unsupported atten_mask shape, the shape is {list(shape)}. "
            f"B=[{batch}], N=[{heads}], Sq=[{rows[0]}], Skv=[{rows[1]}], supported atten_mask "
            "shape can be [B, N, Sq, Skv], [B, 1, Sq, Skv], [1, 1, Sq, Skv] and [Sq, Skv]."
        )
        source = "vllm-project/vllm-ascend issue 6573"
        hook.refuse("aclnnFlashAttentionScore", Prediction(detail, source, INNER_ERROR))
