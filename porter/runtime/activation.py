"""Starts the layer when torch is first imported. A process that never imports it pays nothing."""

import sys
from importlib import import_module
from types import ModuleType

from porter.import_hooks import Execute, around_import


def activate_with_torch() -> None:
    around_import("torch", _activate_instead)
    around_import("torch_npu", _activate_instead)


def _activate_instead(execute: Execute, module: ModuleType) -> None:
    from porter.runtime import layer

    if layer.started():
        execute(module)
        return
    # The layer imports this module itself, in its own order, and the importer gets that one.
    del sys.modules[module.__name__]
    layer.activate()
    import_module(module.__name__)
