from porter.runtime import npu_support
import torch_npu
from torch_npu.contrib import transfer_to_npu
import torch


def make_stream():
    return torch.npu.Stream()
