"""Starts the layer when torch is first imported. A process that never imports it pays nothing."""

import os
import sys
from importlib import import_module
from types import ModuleType

from porter.import_hooks import Execute, around_import
from porter.runtime import children


def activate_with_torch() -> None:
    around_import("torch", _activate_instead)
    around_import("torch_npu", _activate_instead)


def activate_in_child() -> None:
    """A child that is told not to load torch_npu with torch gets the layer only with torch_npu."""
    if not children.asks_for_torch_alone():
        activate_with_torch()
        return
    around_import("torch_npu", _activate_instead)
    if os.environ.get("PORTER_DEVICE") == "sim":
        around_import("torch", _prepare_simulator)


def _prepare_simulator(execute: Execute, module: ModuleType) -> None:
    """It can hide a GPU only before torch is loaded."""
    from porter.runtime import torch_npu_code
    from porter.simulator import inductor, start

    del sys.modules[module.__name__]
    torch_npu_code.use(torch_npu_code.choose(None))  # the parent has chosen
    start.load_runtime()
    inductor.install()
    import_module(module.__name__)


def _activate_instead(execute: Execute, module: ModuleType) -> None:
    from porter.runtime import layer

    if layer.started():
        execute(module)
        return
    # The layer imports this module itself, in its own order, and the importer gets that one.
    del sys.modules[module.__name__]
    layer.activate()
    import_module(module.__name__)
