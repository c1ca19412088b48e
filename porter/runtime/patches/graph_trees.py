"""torch_npu runs mode="reduce-overhead" on graph trees of its own, but torch's entry points still
act on CUDA's. So torch.compiler.reset() leaves the NPU's trees alive while it turns off the cached
tensors that they use, and cudagraph_mark_step_begin() marks no step.
"""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

import torch

from porter.runtime.patch_use import note_use

AFTER = "torch._inductor.cudagraph_trees"
SCRIPT = """
import torch
import torch_npu
from torch._inductor import cudagraph_trees
from torch_npu.npu import _graph_tree

manager = _graph_tree.get_manager(torch.npu.current_device())
cudagraph_trees.reset_cudagraph_trees()  # as torch.compiler.reset() does
assert _graph_tree.get_manager(manager.device_index, False) is None, "the NPU's trees are not reset"
"""

_NPU_TREES = "torch_npu.npu._graph_tree"
_TWINS = {
    "cudagraphify_impl": "npugraphify_impl",
    "get_container": "get_container",
    "mark_step_begin": "mark_step_begin",
}


def probe() -> str | None:
    if sys.modules[AFTER].reset_cudagraph_trees.__module__ == AFTER:
        return "reset_cudagraph_trees knows only CUDA's trees"
    return None


def fix() -> None:
    trees: Any = sys.modules[AFTER]
    trees.reset_cudagraph_trees = _reset
    for name, twin in _TWINS.items():
        setattr(trees, name, _calling(twin))


def _calling(name: str) -> Callable[..., Any]:
    """torch_npu imports torch's module while it sets itself up, so its own is imported later."""

    def call(*args: Any, **kwargs: Any) -> Any:
        note_use(__name__)
        return getattr(import_module(_NPU_TREES), name)(*args, **kwargs)

    return call


def _reset() -> None:
    if trees := sys.modules.get(_NPU_TREES):
        if any(trees.get_manager(index, False) for index in range(torch.npu.device_count())):
            note_use(__name__)
        trees.reset_npugraph_trees()
