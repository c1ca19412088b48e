"""Gives the layer to every Python process that a ported test starts, once it imports torch."""

import os
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType

from porter.runtime.imports import Execute, around_import

STARTUP = str(Path(__file__).with_name("startup"))


def pass_on(device: str) -> None:
    """In the parent. Python runs the `sitecustomize` that it finds first on PYTHONPATH."""
    os.environ["PORTER_DEVICE"] = device
    if not is_child():
        folders = filter(None, [STARTUP, os.environ.get("PYTHONPATH")])
        os.environ["PYTHONPATH"] = os.pathsep.join(folders)


def is_child() -> bool:
    return STARTUP in os.environ.get("PYTHONPATH", "").split(os.pathsep)


def take_over() -> None:
    """In the child, at start-up. A child that never imports torch pays nothing."""
    around_import("torch", _activate_instead)
    around_import("torch_npu", _activate_instead)


def _activate_instead(module: ModuleType, execute: Execute) -> None:
    from porter.runtime import layer

    if layer.started():
        execute(module)
        return
    # The layer imports this module itself, in its own order, and the importer gets that one.
    del sys.modules[module.__name__]
    layer.activate()
    import_module(module.__name__)
