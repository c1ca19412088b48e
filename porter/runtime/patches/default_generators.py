"""torch.npu.default_generators is empty until the device is initialised. CUDA tests index it at
once, and count on an import-time query, such as for cuDNN, to have filled it.
"""

from collections.abc import Iterator
from typing import Any

import torch

from porter.runtime.patch_use import note_use
from porter.runtime.patches import TRANSFER

AFTER = TRANSFER
SCRIPT = """
import torch
import torch_npu

assert len(torch.npu.default_generators) > 0, "there is no generator before the device is used"
"""


class _NotYetFilled(tuple[Any, ...]):
    """Initialising the device replaces this with the real tuple."""

    def __getitem__(self, index: Any) -> Any:
        return _generators()[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(_generators())

    def __len__(self) -> int:
        note_use(__name__)
        return torch.npu.device_count()


def _generators() -> tuple[Any, ...]:
    note_use(__name__)
    torch.npu.init()
    return torch.npu.default_generators


def probe() -> str | None:
    generators = torch.npu.default_generators
    return (
        "torch.npu.default_generators == ()"
        if type(generators) is tuple and not generators
        else None
    )


def fix() -> None:
    torch.npu.default_generators = torch.cuda.default_generators = _NotYetFilled()
