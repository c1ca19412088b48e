"""Brings up torch, torch_npu and transfer_to_npu on the chosen device, and applies the patches."""

import atexit
import os
import sys
import uuid
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from functools import partial
from importlib import import_module
from types import ModuleType, TracebackType
from typing import Any

from porter.errors import PorterError
from porter.import_hooks import after_import
from porter.plural import counted
from porter.results import notes
from porter.runtime import (
    activity,
    children,
    device,
    hccl_resources,
    patch_use,
    patches,
    torch_npu_code,
)
from porter.runtime.chip import of_this_machine

DEVICE_ONLY = children.DEVICE_ONLY
_CACHE_TAG = "TORCH_COMPILE_CACHE_KEY_TAG"


class State(str, Enum):
    APPLIED = "applied"
    WAITING = "waiting for its module to be imported"
    NOT_NEEDED = "not needed"
    OFF = "off"
    BROKEN = "cannot be applied"


_device: str | None = None
_failure: PorterError | None = None
_failure_reported = False
_tolerant = False
states: dict[str, State] = {}
# What each patch's probe saw before the fix, or why the patch was not applied.
findings: dict[str, str] = {}


def activate(*, tolerant: bool = False) -> None:
    """Start the layer, in this process and in those that it starts. A second call does nothing.

    A patch that cannot be applied raises PorterError, now or when its module is imported.
    With `tolerant`, it is only recorded.
    """
    global _device, _tolerant
    if _device is None and _failure is None:
        _tolerant = tolerant
        try:
            off = turned_off()
            _device = device.choose()
            _bring_up(_device, off)
        except PorterError as error:
            _record_failure(error)
    raise_failure()


def raise_failure() -> None:
    """Raise the error that stopped the layer, if any. A test may have caught it the first time."""
    global _failure_reported
    if _failure is not None:
        _failure_reported = True
        raise _failure


def started() -> bool:
    return _device is not None


def turned_off() -> set[str]:
    """The patches that PORTER_PATCHES_OFF turns off. Imports no torch."""
    wanted = patches.chosen(os.environ.get("PORTER_PATCHES_OFF", ""))
    if "all" in wanted:
        wanted |= {name for name in patches.names() if not patches.needed_to_import(name)}
    return wanted - {"all"}


def in_force() -> list[str]:
    """The patches that are applied, or will be as soon as their module is imported."""
    return [name for name, state in states.items() if state in (State.APPLIED, State.WAITING)]


def unrecorded() -> list[str]:
    """The workspace's own patches that are applied, and do not say which tests run through them."""
    applied = {name: load(name) for name, state in states.items() if state is State.APPLIED}
    own = os.path.dirname(patches.__file__)
    return [
        name
        for name, patch in applied.items()
        if os.path.dirname(patch.__file__ or "") != own and not hasattr(patch, "note_use")
    ]


def describe_device() -> str:
    """The device in words. It does not initialise the device."""
    activate()
    import torch

    count = torch.npu.device_count()
    if _device == "sim":
        return f"{counted(count, 'simulated NPU')} (CPU kernels, not hardware)"
    return f"{counted(count, 'NPU')} (hardware, CANN in {device.find_cann()})"


def chip() -> str:
    activate()
    return of_this_machine().name


def load(name: str) -> ModuleType:
    return import_module(f"{patches.__name__}.{name.replace('-', '_')}")


def apply(name: str) -> None:
    """Fix what the patch's probe finds wrong, if anything."""
    with _recording_errors(name), patch_use.probing():
        patch = load(name)
        if (fault := patch.probe()) is not None:
            patch.fix()
            if (left := patch.probe()) is not None:
                raise RuntimeError(f"after the fix, {left}")
            states[name], findings[name] = State.APPLIED, fault
        elif states.get(name) is not State.APPLIED:
            states[name] = State.NOT_NEEDED


def _bring_up(chosen: str, off: set[str]) -> None:
    inherited = children.is_child()
    _keep_compile_caches_apart()
    torch_npu_code.use(torch_npu_code.choose(patches.workspace_root()))
    if chosen == "sim":
        from porter.simulator.start import start

        with torch_npu_code.explaining_misfit():
            start()
    else:
        _import_on_hardware(need_device=not inherited)  # a test may hide them all from its child
        hccl_resources.choose_ports()
        hccl_resources.wait_for_killed_ranks()
    children.pass_on(chosen)
    if not os.environ.get(DEVICE_ONLY):
        _patch_torch(off)
    if inherited and notes.current_file():
        activity.report_to_runner()  # a test may touch the device only here


def _keep_compile_caches_apart() -> None:
    """torch's caches on disk see neither a patch nor a change to torch_npu's code. A graph from an
    earlier run would also skip the code that this run is to test.
    """
    tag = os.environ.get(_CACHE_TAG, "")
    if "<porter " not in tag:  # a child shares its parent's
        os.environ[_CACHE_TAG] = f"{tag}<porter {uuid.uuid4().hex}>"
    if config := sys.modules.get("torch.compiler.config"):  # it has read the variable already
        config.cache_key_tag = os.environ[_CACHE_TAG]  # type: ignore[attr-defined]


def _patch_torch(off: set[str]) -> None:
    for name in patches.names():
        states[name] = State.OFF if name in off else State.WAITING
    for name in in_force():
        with _recording_errors(name):
            after_import(load(name).AFTER, partial(apply, name))
    # It announces changes that the patches undo, and makes every warning show only once.
    with (
        warnings.catch_warnings(record=True),
        torch_npu_code.explaining_misfit(),
        children.no_compile_pool(),
    ):
        import_module(patches.TRANSFER)


def _import_on_hardware(need_device: bool) -> None:
    advice = "Run `npu-smi info` to check the driver, or `export PORTER_DEVICE=sim` to simulate."
    # Otherwise is_available() starts CANN's runtime, whose threads a later fork would lack.
    os.environ.setdefault("PYTORCH_HAL_BASED_NPU_CHECK", "1")
    try:
        with torch_npu_code.explaining_misfit():
            import torch_npu

        found = not need_device or torch_npu.npu.device_count() > 0
    except (ImportError, OSError, RuntimeError) as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise PorterError(f"CANN is installed, but does not load: {cause}. {advice}") from None
    if not found:
        visible = os.environ.get("ASCEND_RT_VISIBLE_DEVICES")
        hidden = "" if visible is None else f" with ASCEND_RT_VISIBLE_DEVICES={visible!r}"
        raise PorterError(f"CANN is installed, but finds no NPU{hidden}. {advice}")


@contextmanager
def _recording_errors(name: str) -> Iterator[None]:
    try:
        yield
    except patches.NotNeeded as reason:
        states[name], findings[name] = State.NOT_NEEDED, str(reason)
    except Exception as error:
        if error is _failure:
            raise  # from another patch, whose module this one imported
        states[name], findings[name] = State.BROKEN, f"{type(error).__name__}: {error}"
        if not _tolerant:
            failure = PorterError(
                f"The runtime patch {name} cannot be applied to torch "
                f"{device.installed_version('torch')} ({findings[name]}). Without it, tests may "
                f"give wrong results. To run them anyway, pass `--porter-patches-off {name}` or "
                f"set PORTER_PATCHES_OFF={name}."
            )
            _record_failure(failure)
            notes.write(notes.FATAL, str(failure))  # this may be a child of a test
            raise failure from error


def _record_failure(error: PorterError) -> None:
    global _failure
    if _failure is None:
        _failure = error
        sys.excepthook = partial(_report_briefly, sys.excepthook)
        atexit.register(_exit_if_unreported)


def _exit_if_unreported() -> None:
    """A script whose `except` caught the error must not end with exit code 0."""
    if not _failure_reported:
        sys.stdout.flush()
        print(f"porter: {_failure}", file=sys.stderr, flush=True)
        os._exit(2)


def _report_briefly(
    usual: Any, kind: type[BaseException], error: BaseException, trace: TracebackType | None
) -> None:
    """A ported file that runs as a script has no command line around it to catch the error."""
    global _failure_reported
    if not isinstance(error, PorterError):
        usual(kind, error, trace)
        return
    _failure_reported = True
    print(f"porter: {error}", file=sys.stderr)
    sys.exit(2)
