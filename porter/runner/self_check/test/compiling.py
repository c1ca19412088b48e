"""torch.compile works with torch_npu's inductor backend and its compile workers."""

from porter.runtime import npu_support  # noqa: F401, I001

import torch
from torch._inductor.utils import fresh_inductor_cache


def test_inductor_compiles_forward_and_backward() -> None:
    x = torch.arange(64.0, device="npu", requires_grad=True)
    with fresh_inductor_cache():
        result = torch.compile(lambda x: (x * 2 + 1).relu(), fullgraph=True)(x)
        result.sum().backward()
    assert result.tolist() == [2 * n + 1 for n in range(64)]
    assert x.grad.tolist() == [2] * 64
