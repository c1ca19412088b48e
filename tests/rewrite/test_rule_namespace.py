from rule_examples import changes, leaves, run

test_changes = changes(
    "namespace",
    ("torch.cuda.synchronize()", "torch.npu.synchronize()"),
    ("g = torch.cuda.CUDAGraph()", "g = torch.npu.NPUGraph()"),
    ("torch.cuda.graphs.CUDAGraph", "torch.npu.graphs.NPUGraph"),
    ("torch.cuda.default_generators[0]", "torch.npu.default_generators[0]"),
    ("torch.cuda.cudart()", "torch.npu.npurt()"),
    ("torch.cuda.nvtx.range('a')", "torch.npu.mstx.annotate('a')"),
    ("torch.cuda.nvtx.range_push('a')", "torch.npu.mstx.range_push('a')"),
    ("torch.cuda.OutOfMemoryError", "torch.OutOfMemoryError"),
    ("torch.cuda.memory.mem_get_info()", "torch.npu.mem_get_info()"),
    ("torch.cuda.get_device_capability()[0]", "npu_support.get_device_capability()[0]"),
    ("torch._C._cuda_getDevice()", "torch_npu._C._npu_getDevice()"),
    ("torch._C._host_emptyCache()", "torch_npu._C._npu_hostEmptyCache()"),
    ("torch.backends.cuda.sdp_kernel()", "torch.npu.sdp_kernel()"),
    ("torch.backends.cudnn.allow_tf32 = True", "torch.npu.conv.allow_hf32 = True"),
    ("dist.is_nccl_available()", "dist.is_hccl_available()"),
    ("dist.ProcessGroupNCCL.Options", "torch_npu._C._distributed_c10d.ProcessGroupHCCL.Options"),
    ("dist._make_nccl_premul_sum(0.5)", "torch_npu.distributed._make_hccl_premul_sum(0.5)"),
    (
        "import torch.multiprocessing as mp\nmp.reductions.rebuild_cuda_tensor()",
        "import torch.multiprocessing as mp\n"
        "torch_npu.multiprocessing.reductions.rebuild_npu_tensor()",
    ),
    ("getattr(torch.cuda, name)", "getattr(torch.npu, name)"),
    ("m = torch.cuda\nm.nvtx.mark(1)", "m = torch.npu\ntorch.npu.mstx.mark(1)"),
    (
        "m = torch.cuda\nif x: m = torch.xpu\nm.init()",
        "m = torch.npu\nif x: m = torch.xpu\nm.init()",
    ),
    ("import torch as th\nth.cuda.init()", "import torch as th\nth.npu.init()"),
    ("import torch.cuda as c\nc.init()", "import torch.cuda as c\ntorch.npu.init()"),
    ("from torch import cuda\ncuda.init()", "from torch import cuda\ntorch.npu.init()"),
    (
        "def f():\n    from torch.cuda import amp\n    amp.autocast()",
        "def f():\n    from torch.cuda import amp\n    torch.npu.amp.autocast()",
    ),
    ("f'{torch.cuda.current_device():>{n}}'", "f'{torch.npu.current_device():>{n}}'"),
    ("(torch  # why\n .cuda\n .CUDAGraph())", "(torch  # why\n .npu\n .NPUGraph())"),
    ("f'{torch.cuda.init,}'", "f'{torch.npu.init,}'"),
    ("(torch.cuda).OutOfMemoryError", "(torch).OutOfMemoryError"),
)

test_keeps = leaves(
    "kept",
    "def f(torch):\n    torch.cuda.init()",
    "def f():\n    torch = fake()\n    torch.cuda.init()",
    "from torch import cuda\ndef f(cuda):\n    return cuda.init()",
    "from torch import cuda\n[cuda.init() for cuda in fakes]",
    "from torch import cuda\nf = lambda cuda: cuda.init()",
    "from other import cuda\ncuda.init()",
    "import torch.cuda",
    "self.torch.cuda.init",
    "pytorch.cuda.init",
    "with torch.backends.cudnn.flags(enabled=False): pass",
    "torch.backends.cudnn.benchmark = False",
    "torch._inductor.config.triton.cudagraphs = True",
)

test_a_file_without_the_name_torch = changes(
    "namespace",
    ("from torch import cuda\ncuda.init()", "from torch import cuda\ntorch_npu.npu.init()"),
    header="",
)


def test_targets_come_from_the_table_of_the_release():
    code = "def test_it():\n    torch.cuda.ExternalStream(1)"
    assert "torch.npu.ExternalStream" in run(code, torch_npu="2.13.0")[0]
    assert "torch_npu lacks torch.cuda.ExternalStream" in run(code, torch_npu="2.8.0")[0]


def test_an_argument_that_would_land_on_another_parameter_is_reported():
    _, references, _ = run("torch.cuda.graph(g, pool, stream, 'relaxed')")
    assert "reported" in {each.state for each in references}
