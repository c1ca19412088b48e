"""Text that tests expect of CUDA. The phrases that torch_npu only respells are in phrases.json."""

# What torch_npu prints in its place.
TWINS = {
    "re-initialize CUDA": "re-initialize NPU",
    "CUDA out of memory": "NPU out of memory",
    "CUDAGeneratorImpl::": "NPUGeneratorImpl::",
    "deserialize object on CUDA": "deserialize object on NPU",
    "deserialize object on a CUDA": "deserialize object on a NPU",
    "CUDA' backend": "npu' backend",
    "fast path of CUDAGraphs": "fast path of NPUGraphs",
    "release_lock_on_cudamalloc": "release_lock_on_npumalloc",
}

# The same, where the expected text is a regular expression: a pattern, and what it becomes.
TWIN_PATTERNS = {
    r"CUDA storage with quantized dtype": "npu storage as .* dtype is not supported",
    r"B\\?\. GPU (\S+) has a total capacity of": r"B .NPU \1; .* total capacity",
    r"(?<=[(|])CUDA(?=(?:\|\w+)*\)' backend)": "npu",
}

# The names that torch_npu prints under its own package, in their deprecation warnings.
PRINTED_AS = {
    f"torch.cuda.amp.{name}": f"torch_npu.npu.amp.{name}" for name in ("custom_fwd", "custom_bwd")
}

# Warnings of torch.cuda that torch_npu does not give.
NO_WARNING = r"torch\\?\.cuda\\?\.amp\\?\.(?:autocast|GradScaler)\b.* is deprecated"

# Patterns for what only CUDA's runtime, libraries and kernels print.
ONLY_CUDA = (
    r"CUDA (?:error|driver)",
    r"\bcuda[A-Z]\w+",
    r"\b(?:CUBLAS|CUDNN|CUSPARSE|CUSOLVER)_STATUS\w*",
    r"\bcu(?:FFT|DNN|BLAS|SPARSE|SOLVER)\b",
    r"\baoti_torch_cuda\w*|\bempty_strided_cuda\b|\bAOTICuda\w+|\bCUDA[A-Z]\w+Type\b",
    r"\b\w+_(?:backward|forward)\w*_cuda\w*|\b_[a-z]+_cuda\b",
    r"\bNCCL INFO\b",
    r"^(?:kthvalue|median) CUDA\b",  # the names in the alerts about nondeterministic kernels
)

# Patterns for what torch prints whatever the device, and for the tests' own names.
ANYWHERE = (
    r"(?i:cudagraph)\w*",
    r"\btest_\w+",
    r"one of cpu, cuda|only support CPU, CUDA",
    r"not compiled with CUDA|requires CUDA support|CUDA\.used",
    r"\b\w*CUDA: .*\[",
    r"'\w+':",
)

# Options of CUDA's allocator that torch_npu's rejects.
OPTIONS = ("pinned_use_cuda_host_register", "backend:cudaMallocAsync")
