from rule_examples import changes, leaves

IMPORT = "from torch.profiler import ProfilerActivity, profile\n"
NPU = "torch_npu.profiler.ProfilerActivity"

test_changes = changes(
    "profiler",
    ("a = torch.profiler.ProfilerActivity.CUDA", f"a = {NPU}.NPU"),
    (
        IMPORT + "profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA])",
        IMPORT + f"torch_npu.profiler.profile(activities=[{NPU}.CPU, {NPU}.NPU])",
    ),
)

test_keeps = leaves(
    "kept",
    IMPORT + "profile(activities=[ProfilerActivity.CPU], use_cuda=False)",
    "profile(activities=[ProfilerActivity.CUDA])",
)
