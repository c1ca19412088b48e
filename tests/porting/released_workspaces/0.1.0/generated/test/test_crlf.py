from porter.runtime import npu_support
import torch_npu
from torch_npu.contrib import transfer_to_npu
import torch


def test_message():
    x = torch.ones(1).npu()
    assert "npu" in str(x.device)
    assert x.item() == 1.0