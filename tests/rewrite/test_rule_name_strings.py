from rule_examples import changes, leaves

test_changes = changes(
    "name-strings",
    ('x.type("torch.cuda.FloatTensor")', 'x.type("torch.npu.FloatTensor")'),
    ('f"torch.cuda.{kind}Tensor"', 'f"torch.npu.{kind}Tensor"'),
    ('patch("torch.cuda.is_available")', 'patch("torch.npu.is_available")'),
    ('patch.object(torch.cuda, "CUDAGraph")', 'patch.object(torch.npu, "NPUGraph")'),
    ('"torch.cuda.Event" in repr(e)', '"torch_npu.npu.Event" in repr(e)'),
    ('getattr(torch, "cuda")', 'getattr(torch, "npu")'),
    ('getattr(x, "is_cuda", False)', 'getattr(x, "is_npu", False)'),
    ('hasattr(torch._C, "_cuda_getDevice")', 'hasattr(torch_npu._C, "_npu_getDevice")'),
)

test_keeps = leaves(
    "kept",
    'getattr(self, "cuda")',
    'getattr(torch.version, "cuda")',
    'getattr(torch.backends, "cuda")',
    'getattr(x, "use_cuda")',
    'hasattr(torch.cuda, "tunable")',
    'patch("torch._inductor.config.triton.cudagraphs")',
    'x = "torch.cuda.tunable"',
)

test_reports = leaves(
    "reported", 'x.type("torch.cuda.sparse.FloatTensor")', 'patch("torch.cuda.gds.GdsFile")'
)
