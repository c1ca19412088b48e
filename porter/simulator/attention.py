"""Ascend's fused attention kernels, which torch_npu's `scaled_dot_product_attention` calls."""

from collections.abc import Callable
from functools import partial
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


def table() -> dict[str, Callable[..., Any]]:
    kernels = {"npu::npu_fusion_attention": _forward, "npu::npu_fusion_attention_grad": _backward}
    return {
        name + version: partial(_with_names, kernel, name + version)
        for name, kernel in kernels.items()
        for version in ("", "_v3")
    }


def _with_names(kernel: Callable[..., Any], name: str, *positional: Any, **keywords: Any) -> Any:
    schema = torch._C._get_schema(name, "")
    given = {argument.name: argument.default_value for argument in schema.arguments}
    given |= dict(zip(given, positional, strict=False)) | keywords
    return kernel(_Attention(name, given), given, schema.returns)


class _Attention:
    """The operands and scores of one call, in float32 and in the layout BNSD."""

    def __init__(self, name: str, given: dict[str, Any]) -> None:
        self.layout, self.keep = given["input_layout"].upper(), given["keep_prob"]
        if self.layout not in _TO_BNSD:
            raise NotSimulated(f"{name} with the layout {self.layout}")
        self.scale = given.get("scale", given.get("scale_value"))
        self.heads = given["head_num"]
        self.query = self.arranged(given["query"], self.heads)
        key_heads = given["key"].shape[-1] // max(self.query.shape[-1], 1)  # if the layout has H
        key, value = (self.arranged(given[each], key_heads) for each in ("key", "value"))
        self.group = self.query.shape[1] // key.shape[1]  # query heads that share a key head
        self.key, self.value = (each.repeat_interleave(self.group, 1) for each in (key, value))

        shape = (*self.query.shape[:3], key.shape[2])
        mode, mask = given["sparse_mode"], given["atten_mask"]
        if mask is not None and mode == _BY_MASK:
            _check_mask(tuple(mask.shape), *shape)
        tokens = min(given["pre_tockens"], given["next_tockens"], _ALL_TOKENS)
        is_band = mode == _BY_MASK and mask is not None and tokens < max(shape[2:])
        has_extras = any(given.get(each) is not None for each in _NOT_SIMULATED)
        if has_extras or is_band or mode not in (_BY_MASK, _CAUSAL):
            raise NotSimulated(f"{name} with these arguments")
        if mask is not None and mode == _CAUSAL:
            mask = mask.new_ones(shape[2:]).triu(1)
        self.scores = self.query @ self.key.mT * self.scale
        if mask is not None:
            self.scores.masked_fill_(mask.bool(), -torch.inf)
        self.weights = torch._safe_softmax(self.scores, -1)

    def arranged(self, tensor: Tensor, heads: int) -> Tensor:
        if self.layout.endswith("H"):
            tensor = tensor.unflatten(-1, (heads, -1))
        return tensor.permute(_TO_BNSD[self.layout]).float()

    def restored(self, tensor: Tensor) -> Tensor:
        """In the caller's layout."""
        tensor = tensor.movedim((0, 1, 2, 3), _TO_BNSD[self.layout])
        return tensor.flatten(2) if self.layout.endswith("H") else tensor

    def dropped(self, weights: Tensor, seed: int) -> Tensor:
        if self.keep == 1:
            return weights
        kept = torch.empty_like(self.weights).bernoulli_(
            self.keep, generator=torch.Generator("cpu").manual_seed(seed)
        )
        return weights * kept / (self.keep or 1)


def _forward(call: _Attention, given: dict[str, Any], returns: list[Any]) -> tuple[Any, ...]:
    """The result, each row's largest score and sum, and the state of the dropout."""
    seed = int(torch.randint(2**62, (), device="cpu")) if call.keep < 1 else 0
    result = call.restored(call.dropped(call.weights, seed) @ call.value)
    scores = (
        call.scores if call.scores.shape[-1] else call.scores.new_zeros(*call.query.shape[:3], 1)
    )
    largest = scores.amax(-1, keepdim=True)
    total = (scores - largest).exp().sum(-1, keepdim=True)
    state = [
        scores.new_full([1], value, dtype=torch.int64) if str(each.type) == "Tensor" else value
        for each, value in zip(returns[4:], (seed, 0, call.scores.numel()), strict=False)
    ]
    statistics = (each.repeat(1, 1, 1, 8) for each in (largest, total))
    return result.to(given["query"].dtype), *statistics, scores.new_empty(0), *state


def _backward(call: _Attention, given: dict[str, Any], returns: list[Any]) -> tuple[Any, ...]:
    seed = int(given["seed"]) if call.keep < 1 else 0
    gradient = call.arranged(given["dy"], call.heads)
    for_weights = call.dropped(gradient @ call.value.mT, seed)
    along = (for_weights * call.weights).sum(-1, keepdim=True)
    for_scores = call.weights * (for_weights - along) * call.scale
    shared = for_scores.mT @ call.query, call.dropped(call.weights, seed).mT @ gradient
    for_all = for_scores @ call.key, *(x.unflatten(1, (-1, call.group)).sum(2) for x in shared)
    unused = (gradient.new_empty(0) for _ in returns[3:])
    return *(call.restored(each).to(given["dy"].dtype) for each in for_all), *unused


def _check_mask(shape: tuple[int, ...], batch: int, heads: int, *rows: int) -> None:
    if shape not in (rows, (batch, heads, *rows), (batch, 1, *rows), (1, 1, *rows)):
        detail = (
            f"EZ9999: get unsupported atten_mask shape, the shape is {list(shape)}. "
            f"B=[{batch}], N=[{heads}], Sq=[{rows[0]}], Skv=[{rows[1]}], supported atten_mask "
            "shape can be [B, N, Sq, Skv], [B, 1, Sq, Skv], [1, 1, Sq, Skv] and [Sq, Skv]."
        )
        source = "vllm-project/vllm-ascend issue 6573"
        hook.refuse("aclnnFlashAttentionScore", Prediction(detail, source, INNER_ERROR))
