"""Chooses what compiles for the simulated device.

With triton-ascend, that is torch_npu's own backend. Without it, the C++ generator is the fallback.
"""

import functools
import inspect
import os
import warnings
from collections.abc import Callable
from types import ModuleType
from typing import NoReturn
from unittest import mock

from porter.import_hooks import Execute, after_import, around_import
from porter.simulator import machine, triton_package
from porter.simulator.limits import NotSimulated

_CACHE_TAG = "+porter-simulator"


@functools.cache
def why_fallback() -> str | None:
    """Why torch_npu's own backend is not used, and what to do about it."""
    if not machine.from_environment().uses_triton:
        return "PORTER_SIM_TRITON is off."
    return triton_package.problem()


@functools.cache
def install() -> None:
    """Call this before triton is imported. torch_npu loads its backend on the first compilation."""
    if why_fallback():  # asked before triton is hidden, and remembered
        triton_package.hide()
    else:
        after_import("triton", _replace_driver)
    around_import("torch_npu._inductor", _load)


def _replace_driver() -> None:
    from porter.simulator.interpreted import driver

    driver.install()


def _load(execute: Execute, module: ModuleType) -> None:
    import torch

    if os.environ.get("TORCHINDUCTOR_NPU_BACKEND", "default") != "default":
        _refuse()  # before the module runs, which it cannot do twice
    with mock.patch.dict(os.environ, TORCH_WARM_POOL="0"):  # no kernel needs a pool of compilers
        load_default = (_load_fallback if why_fallback() else _load_own)(execute, module)
    _refuse_wrappers()

    def load_again() -> None:
        load_default()
        _refuse_wrappers()

    loaders = getattr(module, "_BACKEND_LOADERS", {})
    loaders.update(dict.fromkeys(loaders, _refuse), default=load_again)
    # Hardware must never find this code in a cache that the two share, nor one backend the other's.
    torch.compiler.config.cache_key_tag += _CACHE_TAG + ("-fallback" if why_fallback() else "")


def _load_own(execute: Execute, module: ModuleType) -> Callable[[], None]:
    """Returns what loads the backend again after a switch, which older releases cannot make."""
    from porter.simulator import inductor_strides, inductor_tuning

    inductor_strides.conform_when_checked()
    inductor_tuning.install()
    execute(module)
    return getattr(module, "_BACKEND_LOADERS", {}).get("default")  # type: ignore[return-value]


def _load_fallback(execute: Execute, module: ModuleType) -> Callable[[], None]:
    from porter.simulator import inductor_fallback

    # In older releases, the whole module is the triton backend. In newer ones, its last lines load
    # a backend. The default one stops, without triton, after the patches that all backends share.
    if "_BACKEND_LOADERS" in inspect.getsource(module):
        with (
            mock.patch("torch.utils._triton.has_triton_package", return_value=False),
            warnings.catch_warnings(),
        ):
            warnings.filterwarnings("ignore", "triton-ascend is not installed")
            execute(module)
    inductor_fallback.load()
    return inductor_fallback.load


def _refuse() -> NoReturn:
    raise NotSimulated(f"inductor's {os.environ['TORCHINDUCTOR_NPU_BACKEND']} backend")


def _refuse_wrappers() -> None:
    """They would link against CANN, or launch kernels by themselves."""
    from torch._inductor.codegen import common, wrapper

    class Refused(wrapper.PythonWrapperCodegen):
        @staticmethod
        def create(*arguments: object) -> NoReturn:
            raise NotSimulated("inductor's C++ and FX wrappers")

    if registered := common.device_codegens.get("npu"):
        registered.cpp_wrapper_codegen = Refused
        # Where torch_npu registers no FX wrapper, torch refuses the NPU on hardware too.
        if why_fallback() or getattr(registered, "fx_wrapper_codegen", None):
            registered.fx_wrapper_codegen = Refused
