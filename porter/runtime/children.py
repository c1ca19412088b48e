"""Gives the layer to every Python process that a ported test starts, once it imports torch."""

import os
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache, wraps
from pathlib import Path
from typing import Any

STARTUP = str(Path(__file__).with_name("startup"))
AUTOLOAD = "TORCH_DEVICE_BACKEND_AUTOLOAD"
# Set for torch_npu's own tests: they get the device, but no patch and no transfer_to_npu.
DEVICE_ONLY = "PORTER_DEVICE_ONLY"
_AUTOLOAD_OFF_FOR_ALL = "PORTER_AUTOLOAD_WAS_OFF"
# Without these, a child would not find CANN, or would use devices that the run was not given.
_INHERITED = ("PORTER_", "ASCEND_", "HCCL_", "LD_LIBRARY_PATH", "PYTORCH_HAL_BASED_NPU_CHECK")
_WARM_POOL = "TORCH_WARM_POOL"
_VECTOR_PROBE = re.compile(
    r"\s*import torch\nfrom ctypes import cdll\ncdll.LoadLibrary\(.(.*).\)\s*"
)
_COMPILE_POOL = os.path.join("_inductor", "compile_worker", "__main__.py")


def pass_on(device: str) -> None:
    """In the parent. Python runs the `sitecustomize` that it finds first on PYTHONPATH."""
    os.environ["PORTER_DEVICE"] = device
    if not is_child() and os.environ.get(AUTOLOAD) == "0":
        os.environ[_AUTOLOAD_OFF_FOR_ALL] = "1"  # so it is no request about one child
    os.environ.update(_additions(os.environ))
    _cover_own_environments()


def _additions(environment: Mapping[str, str]) -> dict[str, str]:
    from_scratch = "PORTER_DEVICE" not in environment
    settings = [name for name in os.environ if from_scratch and name.startswith(_INHERITED)]
    missing = {name: os.environ[name] for name in settings if name not in environment}
    folders = str(environment.get("PYTHONPATH", "")).split(os.pathsep)
    if cann := os.environ.get("ASCEND_HOME_PATH"):  # it imports Python packages of its own
        ours = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        folders += [folder for folder in ours if folder.startswith(cann) and folder not in folders]
    others = [folder for folder in folders if folder and folder != STARTUP]
    return {**missing, "PYTHONPATH": os.pathsep.join([STARTUP, *others])}


@cache
def _cover_own_environments() -> None:
    """Tests, and inductor's workers, also start children with a PYTHONPATH of their own or none."""
    import subprocess

    start = subprocess.Popen.__init__

    @wraps(start)
    def start_with_layer(*args: Any, **options: Any) -> None:
        if (environment := options.get("env")) is not None:
            options["env"] = {**environment, **_additions(environment)}
            command: Any = args[1] if args[1:] else options.get("args")
            if _is_vector_probe(command):
                options["env"] |= {AUTOLOAD: "0", _AUTOLOAD_OFF_FOR_ALL: ""}
                command[-1] = _probing_once(*command[::2])
            elif _is_compile_pool(command):
                options["env"] |= {DEVICE_ONLY: "1", _AUTOLOAD_OFF_FOR_ALL: ""}
        start(*args, **options)

    subprocess.Popen.__init__ = start_with_layer  # type: ignore[method-assign]


def _is_vector_probe(command: Any) -> bool:
    """Inductor starts one for each kind of vector instructions of the CPU. It needs only torch."""
    is_code = isinstance(command, list) and len(command) == 3 and command[1] == "-c"
    return is_code and bool(_VECTOR_PROBE.fullmatch(str(command[2])))


def _probing_once(python: str, code: str) -> str:
    """Each file and each rank would try again whether the same few libraries load.

    A library's name has a digest of its source, the compiler and torch's release.
    """
    library = _VECTOR_PROBE.sub(r"\1", code)
    mark = f"{library}.loads-{zlib.crc32(os.fsencode(f'{python} {os.uname().nodename}')):x}"
    return "" if os.path.exists(mark) else f"{code}\nopen({mark!r}, 'w').close()"


def _is_compile_pool(command: object) -> bool:
    """It runs no test code, and forks its workers after whatever it imports."""
    return isinstance(command, list) and any(str(w).endswith(_COMPILE_POOL) for w in command[:2])


@contextmanager
def no_compile_pool() -> Iterator[None]:
    """Older releases of torch start the pool when inductor is imported. That is too early:
    torch_npu must start it, to keep itself out.
    """
    before = os.environ.get(_WARM_POOL)
    os.environ[_WARM_POOL] = "0"
    try:
        yield
    finally:
        del os.environ[_WARM_POOL]
        os.environ.update({} if before is None else {_WARM_POOL: before})


def asks_for_torch_alone() -> bool:
    """This is how torch_npu keeps itself out of inductor's pool of compile workers."""
    return os.environ.get(AUTOLOAD) == "0" and not os.environ.get(_AUTOLOAD_OFF_FOR_ALL)


def is_child() -> bool:
    return STARTUP in os.environ.get("PYTHONPATH", "").split(os.pathsep)
