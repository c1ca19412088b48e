from rule_examples import changes, leaves

test_changes = changes(
    "methods",
    ("x.cuda()", "x.npu()"),
    ("x.cuda(1).cuda(non_blocking=True)", "x.npu(1).npu(non_blocking=True)"),
    ("torch.ones(1).cuda().is_cuda", "torch.ones(1).npu().is_npu"),
    ("self.model.cuda()", "self.model.npu()"),
    ("s.cuda_stream, e.cuda_event", "s.npu_stream, e.npu_event"),
    ("module.CUDAGraph(), s._share_cuda_()", "module.NPUGraph(), s._share_npu_()"),
    ("x_cuda = x.cuda()", "x_cuda = x.npu()"),
    ("from data import x\nx.cuda()", "from data import x\nx.npu()"),
    ("f'{x.is_cuda=}'", "f'{x.is_npu=}'"),
    (
        "class A:\n    def cuda(self): pass\ntorch.ones(1).cuda()",
        "class A:\n    def cuda(self): pass\ntorch.ones(1).npu()",
    ),
)

test_keeps = leaves(
    "kept",
    "class A:\n    def cuda(self): pass\nA().cuda()",
    "class A:\n    is_cuda = True\nA().is_cuda",
    "class A:\n    is_cuda: bool\na.is_cuda",
    "a.is_cuda = True\nassert b.is_cuda",
    "def f(self):\n    return self.is_cuda",
    "a = SimpleNamespace(is_cuda=True)\na.is_cuda",
    "A = namedtuple('A', 'x is_cuda')\na.is_cuda",
    "args.cuda",
    "config.cuda.arch",
)

test_reports = leaves("reported", "graph.raw_cuda_graph()")
