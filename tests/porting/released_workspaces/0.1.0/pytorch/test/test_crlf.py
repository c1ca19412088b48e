import torch


def test_message():
    x = torch.ones(1).cuda()
    assert "cuda" in str(x.device)
    assert x.item() == 1