"""The words that make a piece of source a mention of CUDA."""

import re

STEMS = ("cuda", "nccl", "nvtx", "cudnn", "cublas", "cusolver", "cusparse", "cufft")
FAMILY = re.compile("|".join(STEMS), re.IGNORECASE)

# The rules reword the reason of each guard that they point at the NPU, so a skip whose reason still
# reads like this came from a guard that was kept because it is about CUDA alone.
CUDA_ONLY_REASON = re.compile(
    "|".join(STEMS) + r"|cutlass|nvidia|nvcc|nvml|magma|hopper|blackwell|\bfp8\b|\b[ABH][12]00\b"
    r"|\bsm[ _>=<]*\d|compute capability",
    re.IGNORECASE,
)

_SPELLINGS = {
    "cuda": "npu", "CUDA": "NPU", "Cuda": "Npu",
    "nccl": "hccl", "NCCL": "HCCL", "Nccl": "Hccl",
    "GPU": "NPU", "gpu": "npu",
}  # fmt: skip
_SPELLED = re.compile("|".join(_SPELLINGS))


def respell(text: str) -> str:
    """`NPUGraph` for `CUDAGraph`, `is_hccl_available` for `is_nccl_available`."""
    return _SPELLED.sub(lambda found: _SPELLINGS[found[0]], text)


# The modules of torch.cuda. What lies deeper than their members is not checked.
MODULES = {
    "torch.cuda" + suffix
    for suffix in (
        "", ".amp", ".amp.autocast_mode", ".amp.common", ".amp.grad_scaler", ".comm", ".gds",
        ".graphs", ".jiterator", ".memory", ".nccl", ".nvtx", ".profiler", ".random", ".sparse",
        ".streams", ".tunable", "._gpu_trace", "._memory_viz", "._sanitizer", "._utils",
    )
}  # fmt: skip
