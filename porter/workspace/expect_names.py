"""The name of an `.expect` file for the NPU variant of a device-generic test."""

import re

# The suffixes that the harness gives a device-generic class and its tests.
_GENERIC = re.compile(r"(?<=\w)CUDA(\.test\w*)_cuda(?=[_.-][^/]*$)")


def twin_path(path: str) -> str:
    """Where the ported test looks for the file."""
    return _GENERIC.sub(r"NPU\1_npu", path)
