"""The names of torch that are not simply spelled with `npu`. A key covers its members too."""

import re

_C10D = "torch_npu._C._distributed_c10d"
_REDUCTIONS = "multiprocessing.reductions"
_SDP = (
    "sdp_kernel", "enable_flash_sdp", "flash_sdp_enabled", "enable_math_sdp", "math_sdp_enabled",
    "enable_mem_efficient_sdp", "mem_efficient_sdp_enabled",
)  # fmt: skip

RENAMES = {
    "torch.cuda.nvtx": "torch.npu.mstx",
    "torch.cuda.nvtx.range": "torch.npu.mstx.annotate",
    "torch.cuda.cudart": "torch.npu.npurt",
    "torch.cuda.OutOfMemoryError": "torch.OutOfMemoryError",
    "torch.cuda.get_device_capability": "npu_support.get_device_capability",
    "torch.cuda.nccl.version": "npu_support.baseline_nccl_version",
    "torch.cuda.is_tf32_supported": "npu_support.is_tf32_supported",
    "torch._C._cuda_clearCublasWorkspaces": "npu_support.clear_blas_workspaces",
    "torch._C._host_emptyCache": "torch_npu._C._npu_hostEmptyCache",
    "torch.Tensor.cuda": "torch.Tensor.npu",
    "torch.Tensor.is_cuda": "torch.Tensor.is_npu",
    "torch.nn.Module.cuda": "torch.nn.Module.npu",
    **{f"torch.backends.cuda.{name}": f"torch.npu.{name}" for name in _SDP},
    "torch.backends.cuda.matmul.allow_tf32": "torch.npu.matmul.allow_hf32",
    "torch.backends.cudnn.allow_tf32": "torch.npu.conv.allow_hf32",
    f"torch.{_REDUCTIONS}.rebuild_cuda_tensor": f"torch_npu.{_REDUCTIONS}.rebuild_npu_tensor",
    "torch.distributed.is_nccl_available": "torch.distributed.is_hccl_available",
    "torch.distributed.distributed_c10d.is_nccl_available": "torch.distributed.is_hccl_available",
    "torch.distributed._make_nccl_premul_sum": "torch_npu.distributed._make_hccl_premul_sum",
    "torch.distributed.Backend.NCCL": "npu_support.HCCL",
    "torch.distributed.ProcessGroupNCCL": f"{_C10D}.ProcessGroupHCCL",
    "torch.distributed.distributed_c10d.ProcessGroupNCCL": f"{_C10D}.ProcessGroupHCCL",
    "torch._C._distributed_c10d.ProcessGroupNCCL": f"{_C10D}.ProcessGroupHCCL",
    "torch._C._distributed_c10d._dump_nccl_trace": f"{_C10D}._dump_hccl_trace",
    "torch._C._distributed_c10d._dump_nccl_trace_json": f"{_C10D}._dump_hccl_trace_json",
}

# Members of torch's enums, which know an NPU as PrivateUse1.
ENUMS = {"DispatchKey", "DeviceType"}
DISPATCH_KEYS = {
    f"{kind}CUDA": f"{kind}PrivateUse1"
    for kind in (
        "", "Autograd", "Autocast", "Sparse", "SparseCsr", "Quantized", "NestedTensor",
    )
}  # fmt: skip

# Members of tensors, modules, streams and events.
MEMBERS = {
    "cuda": "npu",
    "is_cuda": "is_npu",
    "cuda_stream": "npu_stream",
    "cuda_event": "npu_event",
}

# Members of torch.cuda and its objects, reached through a variable. None has no twin.
INDIRECT = {
    "CUDAGraph": "NPUGraph",
    "_share_cuda_": "_share_npu_",
    **{
        f"cuda{call}": f"npu{call}"
        for call in ("HostRegister", "HostUnregister", "StreamCreate", "StreamDestroy")
    },
    **dict.fromkeys(["raw_cuda_graph", "raw_cuda_graph_exec"]),
    **dict.fromkeys(["__cuda_array_interface__", "__cuda_stream__"]),
}

# By the last name of the function.
KEYWORDS = {
    ("graph", "cuda_graph"): "npu_graph",
    ("get_device_properties", "device"): "device_name",
    ("get_device_name", "device"): "device_name",
}

# How many arguments a function and its twin take in the same order.
POSITIONALS = {"graph": 3}

# These work in a CPU build of torch, and do nothing to an NPU.
HARMLESS = {
    "torch.backends.cudnn",
    "torch.backends.cuda",
    "torch.cuda._HAS_PYNVML",
    "torch.cuda._memory_viz",
    "torch.cuda._sanitizer",
    "torch._C._cuda_getCompiledVersion",
}

# The same, but a test that names one is there to test it.
SETTINGS = {
    *(
        f"torch.backends.cuda.{name}"
        for name in (
            "preferred_blas_library", "preferred_rocm_fa_library",
            "cufft_plan_cache", "matmul.allow_fp16_accumulation", "matmul.fp32_precision",
            "matmul.allow_fp16_reduced_precision_reduction",
            "matmul.allow_bf16_reduced_precision_reduction",
        )
    ),
    "torch.backends.cudnn.conv.fp32_precision",
    "torch.backends.cudnn.rnn.fp32_precision",
}  # fmt: skip

# Their twins are only the nearest switch, so a test that checks their value is about CUDA's.
NEAREST = {"torch.backends.cuda.matmul.allow_tf32", "torch.backends.cudnn.allow_tf32"}

# The parts of CUDA's sanitizer that watch a real device. The rest only analyses events.
_SANITIZERS = ("CUDASanitizer", "CUDASanitizerDispatchMode", "enable_cuda_sanitizer")

# Outside torch.cuda, what needs a CUDA build of torch or NVIDIA's libraries.
LACKING = {
    *(f"torch.cuda._sanitizer.{name}" for name in _SANITIZERS),
    "numba.cuda",
    "cuda.bindings",
    "torch._inductor.codegen.cuda",
    "torch._inductor.codecache.CUDACodeCache",
    "torch._inductor.runtime.static_cuda_launcher",
    "torch.utils.cpp_extension.CUDAExtension",
    "torch._C._aoti.AOTIModelContainerRunnerCuda",
    "torch.backends.cuda.can_use_cudnn_attention",
    "torch.autograd.profiler.emit_nvtx",
    "torch.nn.attention.SDPBackend.CUDNN_ATTENTION",
    "torch.sparse.SparseSemiStructuredTensorCUSPARSELT",
}

# Of those, the ones that do no harm in a list that offers others.
CHOICES = {"torch.nn.attention.SDPBackend.CUDNN_ATTENTION"}

# The harness's lists of devices that tests are chosen by. Looking for the NPU would choose none.
DEVICE_LISTS = {"supports_fused_on"}

# The functions that build a C++ extension, and the options and sources that make it a CUDA one.
BUILDERS = ("load", "load_inline")
CUDA_OPTIONS = ("with_cuda", "cuda_sources", "extra_cuda_cflags")
CUDA_SOURCE = re.compile(
    r"""\.cuh?["']?$|#\s*include\s*\\?[<"](?:cu(?:da|dnn|blas)|(?:ATen|c10)/cu)""", re.M
)

# Class attributes that wrap each test in a check made for CUDA.
WRAPPER_SWITCHES = {"_do_cuda_memory_leak_check", "_do_cuda_non_default_stream"}

ENVIRONMENT = {
    "CUDA_VISIBLE_DEVICES": "ASCEND_RT_VISIBLE_DEVICES",
    "CUDA_LAUNCH_BLOCKING": "ASCEND_LAUNCH_BLOCKING",
    "PYTORCH_CUDA_ALLOC_CONF": "PYTORCH_NPU_ALLOC_CONF",
    "PYTORCH_NO_CUDA_MEMORY_CACHING": "PYTORCH_NO_NPU_MEMORY_CACHING",
    **{
        f"TORCH_NCCL_{name}": f"TORCH_HCCL_{name}"
        for name in (
            "ASYNC_ERROR_HANDLING", "BLOCKING_WAIT", "COORD_CHECK_MILSEC", "DEBUG_INFO_PIPE_FILE",
            "DEBUG_INFO_TEMP_FILE", "DESYNC_DEBUG", "DUMP_ON_TIMEOUT", "ENABLE_MONITORING",
            "HEARTBEAT_TIMEOUT_SEC", "HIGH_PRIORITY", "RANKS_PER_ROOT", "TRACE_BUFFER_SIZE",
            "TRACE_CPP_STACK", "WAIT_TIMEOUT_DUMP_MILSEC",
        )
    },
}  # fmt: skip

# Of the others, those that start like this switch on the very thing that a test is about.
FEATURE_VARIABLES = ("TORCH_NCCL_", "NCCL_", "CUBLAS_WORKSPACE_", "TORCH_ALLOW_TF32_CUBLAS_")
