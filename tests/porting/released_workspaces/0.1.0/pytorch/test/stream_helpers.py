import torch


def make_stream():
    return torch.cuda.Stream()
