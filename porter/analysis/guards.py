"""The guards of PyTorch's test harness, each decided by what upstream means by it."""

import re

HARNESS = "torch.testing._internal"

# These ask "is there an accelerator", and become the named member of `npu_support`.
TWINS = {
    **dict.fromkeys(["TEST_CUDA", "RUN_CUDA", "RUN_CUDA_HALF", "HAS_ACCELERATOR"], "TEST_NPU"),
    **dict.fromkeys(["TEST_MULTIGPU", "RUN_CUDA_MULTI_GPU", "HAS_MULTIGPU"], "TEST_MULTINPU"),
    "TEST_CUDA_GRAPH": "TEST_NPU_GRAPH",
    # Upstream uses the old architectures to ask for half precision, bfloat16 or a compiler.
    **dict.fromkeys(["SM53OrLater", "SM60OrLater", "SM70OrLater", "SM75OrLater"], "TEST_NPU"),
    **dict.fromkeys(["SM80OrLater", "PLATFORM_SUPPORTS_BF16"], "TEST_NPU_BF16"),
    "PLATFORM_SUPPORTS_BF16_ATOMICS": "TEST_NPU_BF16",
    "PLATFORM_SUPPORTS_HALF_ATOMICS": "TEST_NPU",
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

# Those that are false on some machines that have an NPU.
NOT_ON_EVERY_NPU = {"TEST_MULTIGPU", "RUN_CUDA_MULTI_GPU", "HAS_MULTIGPU", "TEST_MULTINPU"}
NOT_ON_EVERY_NPU |= {"at_least_x_gpu", "at_least_x_npu"}

# Other ways to ask whether there is an NPU.
NPU_PROBES = {"npu.is_available", "accelerator.is_available", "TEST_PRIVATEUSE1", "RUN_NPU"}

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
    "requires_multicast_support": "NVLink's multicast",
    "requires_nccl_shrink": "NCCL's shrink",
    "torch.backends.cudnn.is_available": "cuDNN",
    "torch.backends.cudnn.is_acceptable": "cuDNN",
    "torch.backends.cudnn.version": "cuDNN",
    "torch._C._has_cudnn": "cuDNN",
    "torch.backends.cusparselt.is_available": "cuSPARSELt",
    "torch.backends.cusparselt.version": "cuSPARSELt",
    "torch.has_cudnn": "cuDNN",
    "self.has_cudnn": "cuDNN",
    "torch.cuda.has_magma": "MAGMA",
}

# Upstream also asks for a library where it means "a GPU that can run this operator". These become
# the name beside them, unless the code that they guard is about the library itself.
LIBRARY_TWINS = {
    **dict.fromkeys(["TEST_CUDNN", "torch.has_cudnn"], "npu_support.TEST_NPU"),
    **dict.fromkeys(["torch._C._has_cudnn", "torch.cuda.has_magma"], "npu_support.TEST_NPU"),
    "TEST_CUSPARSE_GENERIC": "npu_support.TEST_NPU",
    "torch.backends.cudnn.is_available": "torch.npu.is_available",
    **dict.fromkeys(["self.has_cudnn", "has_cusolver"], "torch.npu.is_available"),
}

# These ask whether torch was built for an accelerator.
BUILD_FLAGS = {
    **dict.fromkeys(["torch.has_cuda", "torch._C._has_cuda"], "npu_support.TEST_NPU"),
    "torch._C.has_cuda": "npu_support.TEST_NPU",
    "torch.backends.cuda.is_built": "torch.npu.is_available",
}

# These record a CUDA fault, which says nothing about an NPU. They stay, and have no effect there.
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

# What an NPU gives a fixed answer for, by the end of its name before porting and after.
STAND_INS = {
    "get_device_capability": "capability",
    "get_device_properties": "properties",
    **dict.fromkeys(["version.cuda", "BASELINE_VERSION"], "version"),
    **dict.fromkeys(["_get_torch_cuda_version", "baseline_version"], "version_tuple"),
    **dict.fromkeys(["nccl.version", "baseline_nccl_version"], "nccl_version"),
}

# These work on an NPU, but what tests compare their answers with describes NVIDIA's GPUs.
MACHINE_FACTS = {
    *(name for name in STAND_INS if "." not in name),
    "get_device_name", "get_arch_list", "is_tf32_supported", "missing",
    "sm_is_or_higher_than",
}  # fmt: skip

# These tell how torch was built, or which libraries the machine has.
BUILD_FACTS = {"__config__", "find_library", "CDLL", "LoadLibrary"}

# NVIDIA's products that do not say CUDA.
NVIDIA = ("nvidia", "nvcc", "nvml", "nvrtc", "magma", "cutlass", "cupy")

# Code that names one of these is there to test that library. A setting of cuDNN does not count.
LIBRARIES = re.compile(rb"(?i)cudnn(?!\.(?!version))|cublas|cusolver|cusparse|cufft|magma|cutlass")

# Names that say CUDA, but whose values do not depend on the machine.
SAME_EVERYWHERE = re.compile(
    r"(?i:cudagraph|mallocasync)|(?:config|args|opts|options)\.|\b(?:OpDTypes|aten)\.|\btest_\w+$|SPMM_COMPLEX128|cuda\._(?:sanitizer|memory_viz)"
    r"|cudnn\.(?:flags|enabled|benchmark|determ|allow|conv|rnn|fp32)|cuda\.(?:matmul|SDP)"
    r"|\.(?:skip|disable|only|with|requires|expectedFailure|xfail|dtypes)\w*$"
)

# The names in the harness's module for CUDA that answer a question about the machine.
QUESTIONS = re.compile(r"[A-Z][A-Z0-9]|_?(?:is|has|get|check|evaluate)_|\w+_is_")

# A variable whose name says that it holds a device.
DEVICE_VARIABLE = re.compile(r"dev|kind|type|backend")

OTHER_DEVICES = ("xpu", "mps", "hpu", "mtia", "xla")

# Flags of other platforms, false wherever torch_npu runs.
ELSEWHERE = {
    "TEST_WITH_ROCM", "IS_ROCM", "hip", "ROCM_HOME", "IS_WINDOWS", "IS_MACOS", "IS_JETSON",
    "IS_FBCODE", "IS_SANDCASTLE", "is_fbcode", "IS_REMOTE_GPU", "TEST_XPU", "HAS_XPU",
    "HAS_XPU_AND_TRITON", "TEST_HPU", "TEST_MPS", "HAS_MPS", "TEST_CUDAMALLOCASYNC",
    "xpu.is_available", "mps.is_available", "ROCM_VERSION", "CDNA2OrLater", "CDNA3OrLater",
    "PLATFORM_SUPPORTS_CK_SDPA", "evaluate_gfx_arch_within", "has_hipsolver",
    "PLATFORM_SUPPORTS_XPU_FLASH_ATTENTION", "TEST_WITH_ASAN", "TEST_WITH_TSAN", "TEST_WITH_UBSAN",
}  # fmt: skip

# What to search for, beside the CUDA family, to find every name of GUARDS.
STEMS = ("gpu", "orlater", "platform_supports", "is_sm", "is_a100", "is_h100", "_accelerator")
