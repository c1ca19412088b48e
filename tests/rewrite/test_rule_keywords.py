from rule_examples import changes, leaves

test_changes = changes(
    "keywords",
    ("torch.cuda.graphs.graph(cuda_graph=g)", "torch.npu.graphs.graph(npu_graph=g)"),
    ("torch.cuda.graph(cuda_graph=g)", "torch.npu.graph(npu_graph=g)"),
    ("torch.cuda.get_device_name(device=0)", "torch.npu.get_device_name(device_name=0)"),
    (
        "from torch.cuda import get_device_properties as p\np(device=0)",
        "from torch.npu import get_device_properties as p\np(device_name=0)",
    ),
)

test_keeps = leaves(
    "kept",
    "torch.autograd.profiler.profile(use_cuda=True)",
    "def f(use_cuda): pass\nf(use_cuda=True)",
    "mine(cuda_graph=g)",
)
