"""Stands in for the parts of triton-ascend that need CANN: its last stages and its launcher."""

from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any, NoReturn

import torch
import triton

from porter.simulator import machine
from porter.simulator.limits import NotSimulated

_BINARY = b"This kernel runs only on porter's simulator."


def install() -> None:
    ascend = triton.backends.backends["ascend"]
    _replace_compiler(ascend.compiler)
    _replace_driver(ascend.driver)
    if not hasattr(triton.language.extra, "cann"):
        _add_cann_language(triton.language.extra)


def _add_cann_language(extra: Any) -> None:
    """Each kernel of torch_npu 2.7.1 imports this. It came with 3.2.1, which PyPI does not have."""
    extra.cann = ModuleType("triton.language.extra.cann")
    extra.cann.libdevice = extra.ascend.libdevice
    extra.cann.extension = ModuleType("triton.language.extra.cann.extension")
    extra.cann.extension.__getattr__ = _refuse_extension


def _refuse_extension(name: str) -> NoReturn:
    if name.startswith("_"):  # Python and Triton ask a module for such names
        raise AttributeError(name)
    raise NotSimulated(f"the Triton operation extension.{name}")


def _replace_compiler(backend: Any) -> None:
    real_hash = backend.hash
    # Hardware must never find these binaries in a cache that the two share.
    backend.hash = lambda self: f"{real_hash(self)}+porter-simulator"
    # Only 3.6 has this, and it reads a file of CANN's.
    backend.parse_options.__globals__["get_cann_version_file_hash"] = lambda: ""
    backend.add_stages = _add_stages


def _add_stages(backend: Any, stages: dict[str, Any], *options: Any) -> None:
    stages["ttir"] = lambda module, metadata: module
    stages["npubin"] = partial(_describe, name_has_mode=not hasattr(triton, "knobs"))


def _describe(module: Any, metadata: dict[str, Any], name_has_mode: bool) -> bytes:
    """Fills in what Ascend's compiler would say about the kernel."""
    name = str(module).partition("tt.func public @")[2].partition("(")[0]
    metadata.update(kernel_name=name, mix_mode="aiv", shared=1, tensor_kinds=[])
    metadata.update(name=f"{name} aiv" if name_has_mode else name, required_ub_bits=0)
    return _BINARY


def _replace_driver(driver: Any) -> None:
    names = driver.__init__.__globals__  # in 3.2, this module is not in sys.modules
    names["NPULauncher"] = _make_launcher
    driver.is_active = classmethod(lambda cls: True)
    driver.get_benchmarker = lambda self: _time_as_equal
    utils = names["NPUUtils"]
    utils.__init__ = lambda self: None  # it would build an extension against CANN
    utils._load_mod = lambda self: _Extension
    utils.npu_utils_mod = _Extension


def _make_launcher(source: Any, metadata: Any) -> Callable[..., None]:
    from porter.simulator.interpreted.launcher import Launcher

    return Launcher(source, metadata)


def _time_as_equal(call: Callable[[], object], quantiles: Any = None, **options: Any) -> Any:
    """Of configurations that are equally fast, `triton.autotune` takes the first."""
    call()
    return [1.0] * len(quantiles) if quantiles else 1.0


class _Extension:
    """triton-ascend's `npu_utils`."""

    @staticmethod
    def load_kernel_binary(*arguments: Any) -> tuple[int, ...]:
        module, function, registers, spills, most_threads = 1, 1, 0, 0, 2048
        loaded = (module, function, registers, spills)
        return (*loaded, most_threads) if hasattr(triton, "knobs") else loaded

    @staticmethod
    def get_arch() -> str:
        return machine.from_environment().chip

    @staticmethod
    def get_aicore_num() -> int:
        return torch.npu.get_device_properties().cube_core_num
