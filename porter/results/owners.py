"""Whose fault a failure can be, and what its own text says about that."""

ORDER = "order"
UPSTREAM = "upstream-or-version"
PORT = "port"
RUNTIME_PATCH = "runtime-patch"  # followed by the name of the patch
HARDWARE_LIMIT = "predicted-limit"
SIMULATOR = "simulator"
TORCH_NPU = "torch_npu"
UNKNOWN = "unknown"
