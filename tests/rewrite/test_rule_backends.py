from rule_examples import changes, leaves

test_changes = changes(
    "backends",
    ('dist.init_process_group("nccl")', 'dist.init_process_group("hccl")'),
    ('b == "nccl"', 'b == "hccl"'),
    ('b = "cuda:nccl"', 'b = "npu:hccl"'),
    ('b = "cpu:gloo,cuda:nccl"', 'b = "cpu:gloo,npu:hccl"'),
)

test_reports = leaves(
    "reported",
    'dist.init_process_group("nccl-legacy")',
    'dist.new_group(backend="nccl_new")',
    'backends = ["gloo", "nccl2"]',
    'b = "cpu:gloo,cuda:nccl-lazy"',
)

test_keeps = leaves(
    "kept",
    'x = "test_nccl.py"',
    'x = "/handler/dump_nccl_trace"',
    'x = f"nccl:{name}"',
    'hasattr(mine, "nccl")',
)
