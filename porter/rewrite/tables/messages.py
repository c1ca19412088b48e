"""Text that tests expect of CUDA."""

# What torch_npu prints in its place.
TWINS = {
    "CUDA out of memory": "NPU out of memory",
    "re-initialize CUDA": "re-initialize NPU",
    "CUDAGeneratorImpl::": "NPUGeneratorImpl::",
    "during CUDA graph capture": "during NPU graph capture",
    "CUDA graphs must be captured": "NPU graphs must be captured",
    "deserialize object on CUDA": "deserialize object on NPU",
    "deserialize object on a CUDA": "deserialize object on a NPU",
    "CUDA' backend": "npu' backend",
    "CUDA)' backend": "npu)' backend",
    "fast path of CUDAGraphs": "fast path of NPUGraphs",
    "available for CUDA storage": "available for NPU storage",
}

# Patterns for what only CUDA's runtime, libraries and kernels print.
ONLY_CUDA = (
    r"CUDA (?:error|driver)",
    r"\bcuda[A-Z]\w+",
    r"\b(?:CUBLAS|CUDNN|CUSPARSE|CUSOLVER)_STATUS\w*",
    r"\bcu(?:FFT|DNN|BLAS|SPARSE|SOLVER)\b",
    r"\baoti_torch_cuda\w*|\bempty_strided_cuda\b|\bAOTICuda\w+|\bCUDA[A-Z]\w+Type\b",
    r"\b\w+_(?:backward|forward)\w*_cuda\w*|\b_[a-z]+_cuda\b",
    r"\bNCCL INFO\b",
)

# Patterns for what torch prints whatever the device, and for the tests' own names.
ANYWHERE = (
    r"(?i:cudagraph)\w*",
    r"\btest_\w+",
    r"only support CPU, CUDA|not compiled with CUDA|requires CUDA support|CUDA\.used",
    r"\b\w*CUDA: .*\[",
    r"'\w+':",
)

# Options of CUDA's allocator that torch_npu's rejects.
OPTIONS = ("pinned_use_cuda_host_register", "release_lock_on_cudamalloc", "backend:cudaMallocAsync")
