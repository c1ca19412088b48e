from rule_examples import changes, leaves

test_changes = changes(
    "imports",
    ("from torch.cuda import Event\nEvent()", "from torch.npu import Event\nEvent()"),
    ("from torch.cuda import CUDAGraph", "from torch.npu import NPUGraph as CUDAGraph"),
    ("from torch.cuda import CUDAGraph as G", "from torch.npu import NPUGraph as G"),
    ("from torch.cuda.nvtx import range as span", "span = torch_npu.npu.mstx.annotate"),
    ("from torch.cuda.amp import autocast", "from torch_npu.npu.amp import autocast"),
    (
        "from torch.cuda import Event, tunable",
        "from torch.npu import Event; from torch.cuda import tunable",
    ),
    (
        "from torch._C import _cuda_getCurrentRawStream as raw",
        "from torch_npu._C import _npu_getCurrentRawStream as raw",
    ),
    (
        "from torch._C import _cuda_jiteratorCompileAndLaunchKernel as launch",
        'launch = npu_support.missing("torch._C._cuda_jiteratorCompileAndLaunchKernel")',
    ),
    (
        "if x:\n    from torch.cuda import (  # noqa\n        Event,\n        Stream,\n    )",
        "if x:\n    from torch.npu import (  # noqa\n        Event,\n        Stream,\n    )",
    ),
)

test_keeps = leaves(
    "kept",
    "from torch import cuda",
    "from torch.cuda import memory",
    "from torch.backends import cudnn",
    "from torch.cuda.jiterator import _create_jit_fn",
    "from torch.cuda._memory_viz import trace_plot",
    "from test_cuda import TestCuda",
    "from .cuda import Event",
)

test_reports = leaves("reported", "from torch.cuda import *")
