import torch


def test_format():
    assert torch.ones(1).npu().is_npu
