from rule_examples import changes, leaves

test_changes = changes(
    "environment",
    ('os.environ["CUDA_VISIBLE_DEVICES"]', 'os.environ["ASCEND_RT_VISIBLE_DEVICES"]'),
    ('os.getenv("CUDA_LAUNCH_BLOCKING")', 'os.getenv("ASCEND_LAUNCH_BLOCKING")'),
    ('e = {"PYTORCH_CUDA_ALLOC_CONF": ""}', 'e = {"PYTORCH_NPU_ALLOC_CONF": ""}'),
    ('e = "TORCH_NCCL_BLOCKING_WAIT=1"', 'e = "TORCH_HCCL_BLOCKING_WAIT=1"'),
    ('dict(os.environ, CUDA_VISIBLE_DEVICES="")', 'dict(os.environ, ASCEND_RT_VISIBLE_DEVICES="")'),
)

test_keeps = leaves("kept", 'x = "MY_CUDA_FLAG"', "CUDA_VISIBLE_DEVICES = 1")

test_reports = leaves(
    "reported",
    'os.environ["CUDA_MODULE_LOADING"] = "LAZY"',
    'os.environ["TORCH_NCCL_NAN_CHECK"] = "1"',
    'os.getenv("CUBLAS_WORKSPACE_CONFIG")',
)

test_an_earlier_release_has_other_spellings = changes(
    "environment",
    ('os.environ["TORCH_NCCL_BLOCKING_WAIT"]', 'os.environ["HCCL_BLOCKING_WAIT"]'),
    torch_npu="2.7.1.post0",
)

test_an_earlier_release_lacks_some = leaves(
    "reported", 'os.environ["TORCH_NCCL_RANKS_PER_ROOT"] = "1"', torch_npu="2.7.1.post0"
)
