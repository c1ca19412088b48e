"""Has torch_npu's inductor integration load the CPU code generator in place of Ascend's."""

import inspect
import os
import warnings
from types import ModuleType
from unittest import mock

from porter.import_hooks import Execute, around_import


def install() -> None:
    """torch_npu imports this module itself, on the first compilation with inductor."""
    around_import("torch_npu._inductor", _load)


def _load(execute: Execute, module: ModuleType) -> None:
    from porter.simulator import inductor_backend

    inductor_backend.require_default_backend()  # before the module runs, which it cannot do twice
    if "_BACKEND_LOADERS" not in inspect.getsource(module):
        inductor_backend.load()  # in older releases, the whole module is the triton backend
        return
    # Its last lines load a backend. The default one stops, without triton, after the patches that
    # all backends share. The pool of workers that it starts only ever compiles triton.
    with (
        mock.patch.dict(os.environ, TORCH_WARM_POOL="0"),
        mock.patch("torch.utils._triton.has_triton_package", return_value=False),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "triton-ascend is not installed")
        execute(module)
    loaders = module._BACKEND_LOADERS
    loaders.update(dict.fromkeys(loaders, inductor_backend.refuse), default=inductor_backend.load)
    inductor_backend.load()
