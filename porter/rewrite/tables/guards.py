"""The guards of PyTorch's test harness, each decided by what upstream means by it."""

HARNESS = "torch.testing._internal"

# These ask "is there an accelerator", and become the named member of `npu_support`.
TWINS = {
    **dict.fromkeys(["TEST_CUDA", "RUN_CUDA", "RUN_CUDA_HALF", "HAS_ACCELERATOR"], "TEST_NPU"),
    **dict.fromkeys(["TEST_MULTIGPU", "RUN_CUDA_MULTI_GPU", "HAS_MULTIGPU"], "TEST_MULTINPU"),
    "TEST_CUDA_GRAPH": "TEST_NPU_GRAPH",
    # Upstream uses the old architectures to ask for half precision, bfloat16 or a compiler.
    **dict.fromkeys(["SM53OrLater", "SM60OrLater", "SM70OrLater", "SM75OrLater"], "TEST_NPU"),
    **dict.fromkeys(["SM80OrLater", "PLATFORM_SUPPORTS_BF16"], "TEST_NPU_BF16"),
    "PLATFORM_SUPPORTS_FLASH_ATTENTION": "TEST_NPU_FUSED_ATTENTION",
    "PLATFORM_SUPPORTS_MEM_EFF_ATTENTION": "TEST_NPU_FUSED_ATTENTION",
    "PLATFORM_SUPPORTS_FUSED_ATTENTION": "TEST_NPU_FUSED_ATTENTION",
    "PLATFORM_SUPPORTS_FUSED_SDPA": "TEST_NPU_FUSED_ATTENTION",
    "CUDA_DEVICE": "NPU_DEVICE",
    "_get_torch_cuda_version": "baseline_version",
    # Device-generic tests
    "onlyCUDA": "onlyNPU",
    "dtypesIfCUDA": "dtypesIfNPU",
    "requires_cuda": "requires_npu",
    # Inductor
    **dict.fromkeys(["HAS_CUDA", "HAS_CUDA_AND_TRITON", "HAS_GPU_AND_TRITON"], "HAS_NPU"),
    **dict.fromkeys(["HAS_GPU", "RUN_GPU"], "HAS_NPU"),
    "GPU_TYPE": "NPU_TYPE",
    "requires_gpu": "requires_npu",
    "requires_cuda_and_triton": "requires_npu",
    "requires_gpu_and_triton": "requires_npu",
    "requires_cuda_with_enough_memory": "requires_npu_memory",
    "requires_gpu_with_enough_memory": "requires_npu_memory",
    # Distributed
    "skip_if_lt_x_gpu": "skip_if_lt_x_npu",
    "skip_if_no_gpu": "skip_if_no_npu",
    "at_least_x_gpu": "at_least_x_npu",
    "requires_nccl": "requires_hccl",
    "requires_nccl_version": "requires_hccl",
    "requires_accelerator_dist_backend": "requires_hccl",
    "require_n_gpus_for_nccl_backend": "require_n_npus_for_hccl_backend",
    "nccl_skip_if_lt_x_gpu": "hccl_skip_if_lt_x_npu",
    "with_nccl_blocking_wait": "with_hccl_blocking_wait",
}

# Around code that defines Triton kernels, an accelerator is not enough.
WITH_TRITON = {"HAS_NPU": "HAS_NPU_TRITON", "requires_npu": "requires_npu_triton"}

# Those of them that skip nothing.
VALUES = {"CUDA_DEVICE", "GPU_TYPE", "dtypesIfCUDA", "with_nccl_blocking_wait"}

# These ask for a feature of CUDA's alone. They stay, and are false on an NPU.
FEATURES = {
    **dict.fromkeys(["TEST_CUDNN", "TEST_CUDNN_VERSION"], "cuDNN"),
    "PLATFORM_SUPPORTS_CUDNN_ATTENTION": "cuDNN",
    **dict.fromkeys(["SM89OrLater", "SM90OrLater", "SM100OrLater"], "an NVIDIA architecture"),
    **dict.fromkeys(["SM120OrLater", "IS_SM89", "IS_SM90", "IS_SM100"], "an NVIDIA architecture"),
    **dict.fromkeys(["IS_A100", "IS_H100", "IS_BIG_GPU"], "an NVIDIA architecture"),
    "PLATFORM_SUPPORTS_FP8": "FP8 kernels",
    "PLATFORM_SUPPORTS_FP8_SPARSE": "FP8 kernels",
    "PLATFORM_SUPPORTS_FP8_GROUPED_GEMM": "FP8 kernels",
    "PLATFORM_SUPPORTS_MX_GEMM": "FP8 kernels",
    "PLATFORM_SUPPORTS_MXFP8_GROUPED_GEMM": "FP8 kernels",
    "PLATFORM_SUPPORTS_GREEN_CONTEXT": "green contexts",
    "PLATFORM_SUPPORTS_SYMM_MEM": "symmetric memory",
    "TEST_CUDA_CUDSS": "cuDSS",
    "TEST_CUDA_GRAPH_CONDITIONAL_NODES": "conditional graph nodes",
    "TEST_CUDA_PYTHON_BINDINGS": "cuda-python",
    "TEST_CUSPARSE_GENERIC": "cuSPARSE",
    "has_cusolver": "cuSOLVER",
    "TEST_NUMBA_CUDA": "numba.cuda",
    "CUDA_HOME": "the CUDA toolkit",
    "is_big_gpu": "an NVIDIA architecture",
    "requires_cuda_p2p_access": "CUDA peer access",
    "requires_nccl_shrink": "NCCL's shrink",
    "torch.backends.cudnn.is_available": "cuDNN",
    "torch.backends.cudnn.is_acceptable": "cuDNN",
    "torch.backends.cudnn.version": "cuDNN",
    "torch._C._has_cudnn": "cuDNN",
    "torch.backends.cusparselt.is_available": "cuSPARSELt",
    "torch.backends.cusparselt.version": "cuSPARSELt",
    "torch.backends.cuda.is_built": "a CUDA build of torch",
    "torch._C._has_cuda": "a CUDA build of torch",
    "torch.version.cuda": "a CUDA build of torch",
    "torch.cuda.has_magma": "MAGMA",
}

# These record a fault of CUDA's, which says nothing about an NPU. They stay, and do not fire there.
FAULTS = {"expectedFailureCUDA"}

# These skip one device's variant of a test, and are decided by their condition.
DEVICE_SKIPS = {"skipCUDAIf", "skipGPUIf"}

GUARDS = {*TWINS, *(name for name in FEATURES if "." not in name), *FAULTS, *DEVICE_SKIPS}

# Calls that ask for an accelerator.
ACCELERATOR_CALLS = {
    "torch.cuda.is_available",
    "torch.cuda.device_count",
    "torch.distributed.is_nccl_available",
}

# What npu_support answers for NCCL's version, by the call's name before porting and after.
VERSIONS = dict.fromkeys(
    ["torch.cuda.nccl.version", "npu_support.baseline_nccl_version"], (2, 10, 3)
)

# Flags of other platforms, false wherever torch_npu runs.
ELSEWHERE = {
    "TEST_WITH_ROCM", "IS_ROCM", "hip", "ROCM_HOME", "IS_WINDOWS", "IS_MACOS", "IS_JETSON",
    "IS_FBCODE", "IS_SANDCASTLE", "is_fbcode", "IS_REMOTE_GPU", "TEST_XPU", "HAS_XPU",
    "HAS_XPU_AND_TRITON", "TEST_HPU", "TEST_MPS", "HAS_MPS", "TEST_CUDAMALLOCASYNC",
}  # fmt: skip

# What to search for, beside the CUDA family, to find every name of GUARDS.
STEMS = ("gpu", "orlater", "platform_supports", "is_sm", "is_a100", "is_h100", "_accelerator")
