"""Which release of PyTorch upstream is, and which release of torch_npu goes with it."""

import re
from pathlib import Path

from porter import releases
from porter.workspace.files import read

FILE = "version.txt"


def read_version(checkout: Path | None, ref: str) -> str:
    """Such as `2.7.0`, from PyTorch's version.txt, or else from a ref like `v2.7.1`. Or empty."""
    written = read(checkout / FILE) if checkout and (checkout / FILE).is_file() else None
    named = re.fullmatch(r"(?:refs/\w+/)?(?:v|release/)(2\.\d+(?:\.\d+)?)(?:-rc\d+)?", ref)
    text = (written or b"")[:100].decode("utf-8-sig", "replace")
    return releases.base(text) or (named[1] if named else "")


def torch_npu_for(version: str) -> str:
    return releases.PAIRS[releases.nearest(version or releases.DEFAULT)]


def mismatch(version: str, torch_npu: str, installed_torch: str) -> str | None:
    """A warning, if the tests or their port are for another torch than the installed one."""
    installed = releases.series(installed_torch)
    if version and releases.series(version) != installed:
        return (
            f"These tests are from PyTorch {releases.series(version)}, but torch {installed_torch} "
            "is installed. Some of them may fail for that reason alone."
        )
    if releases.series(torch_npu) != installed:
        return (
            f"These tests were ported for torch_npu {torch_npu}, as porter.toml says, but torch "
            f"{installed_torch} is installed. Their skips for missing APIs may not fit it."
        )
    return None
