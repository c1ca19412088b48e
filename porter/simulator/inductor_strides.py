"""Inductor expects the strides of the NPU's kernels, and the CPU's kernels may give others."""

import torch


def with_strides(result: torch.Tensor, strides: tuple[int, ...]) -> torch.Tensor:
    spans = zip(result.shape, result.stride(), strides, strict=True)
    if not result.numel() or all(size == 1 or has == wanted for size, has, wanted in spans):
        return result
    return result.new_empty_strided(result.shape, strides).copy_(result)


def conform_when_checked() -> None:
    """Generated code checks each result of an op. Acting there leaves that code as it is."""
    guards = torch._C._dynamo.guards
    check = guards.assert_size_stride

    def conform_and_check(
        result: torch.Tensor, sizes: tuple[int, ...], strides: tuple[int, ...], *op: str
    ) -> None:
        is_atens = bool(op) and str(op[0]).startswith("torch.ops.aten.")  # 2.7 names no op
        if is_atens and result.device.type == "npu" and result.shape == sizes:
            conformed = with_strides(result, strides)
            if conformed is not result:
                result.set_(conformed)
        check(result, sizes, strides, *op)

    guards.assert_size_stride = conform_and_check
