"""Brings up torch, torch_npu and transfer_to_npu on the chosen device, and mends them in memory."""

import os
import sys
import warnings
from enum import Enum
from functools import partial
from importlib import import_module
from types import ModuleType, TracebackType
from typing import Any

from porter import __version__
from porter.errors import PorterError
from porter.runtime import children, device, patches
from porter.runtime.import_hooks import after_import


class State(str, Enum):
    APPLIED = "applied"
    WAITING = "waiting for its module to be imported"
    NOT_NEEDED = "not needed"
    OFF = "off"
    BROKEN = "cannot be applied"


class PatchWarning(RuntimeWarning):
    """A patch cannot be applied to the installed torch."""


_device: str | None = None
_failure: PorterError | None = None
_states: dict[str, State] = {}
_findings: dict[str, str] = {}


def activate() -> None:
    """Start the layer, in this process and in those that it starts. A second call does nothing."""
    global _device, _failure
    if _device is None and _failure is None:
        try:
            off = turned_off()
            _device = device.choose()
            _bring_up(_device, off)
        except PorterError as error:
            _failure = error
            sys.excepthook = partial(_report_briefly, sys.excepthook)
    if _failure is not None:
        raise _failure


def started() -> bool:
    return _device is not None


def turned_off() -> set[str]:
    """The patches that PORTER_PATCHES_OFF names. Imports no torch."""
    known = patches.names()
    words = os.environ.get("PORTER_PATCHES_OFF", "").replace(",", " ").split()
    wanted = {word.lower().replace("_", "-") for word in words}
    if unknown := wanted - {"all", *known}:
        raise PorterError(
            f"No runtime patch is called {', '.join(sorted(unknown))}. "
            f"Turn off `all`, or any of: {', '.join(known)}."
        )
    return set(known) if "all" in wanted else wanted


def states() -> dict[str, State]:
    return dict(_states)


def finding(name: str) -> str | None:
    """What the patch's probe saw before the mend, or why the patch cannot be applied."""
    return _findings.get(name)


def in_force() -> list[str]:
    """The patches that are applied, or will be as soon as the module that they mend is imported."""
    return [name for name, state in _states.items() if state in (State.APPLIED, State.WAITING)]


def describe_device() -> str:
    """The device in words. It does not initialise the device."""
    activate()
    import torch

    count = torch.npu.device_count()
    if _device == "sim":
        return f"{count} simulated NPU{'s' * (count != 1)} (CPU kernels, not hardware)"
    return f"{count} NPU{'s' * (count != 1)} (hardware, CANN in {device.find_cann()})"


def chip() -> str:
    activate()
    return import_module("torch").npu.get_device_name(0)


def load(name: str) -> ModuleType:
    return import_module(f"{patches.__name__}.{name.replace('-', '_')}")


def apply(name: str) -> None:
    """Mend what the patch's probe finds wrong, if anything."""
    try:
        patch = load(name)
        if (fault := patch.probe()) is not None:
            patch.mend()
            _states[name], _findings[name] = State.APPLIED, fault
        elif _states.get(name) is not State.APPLIED:
            _states[name] = State.NOT_NEEDED
    except Exception as error:
        _give_up(name, error)


def _bring_up(chosen: str, off: set[str]) -> None:
    inherited = children.is_child()
    if chosen == "sim":
        from porter.simulator.start import start

        start()
    else:
        _import_on_hardware(need_device=not inherited)  # a test may hide them all from its child
    children.pass_on(chosen)
    _states.update({name: State.OFF if name in off else State.WAITING for name in patches.names()})
    for name in in_force():
        try:
            module = load(name).AFTER
        except Exception as error:
            _give_up(name, error)
        else:
            after_import(module, partial(apply, name))
    # The compile caches on disk do not see what a patch changes.
    config: Any = import_module("torch.compiler.config")
    config.cache_key_tag += f"porter{__version__}-{sorted(off)}"
    # It announces changes that the patches undo, and makes every warning show only once.
    with warnings.catch_warnings(record=True) as caught:
        import_module(patches.TRANSFER)
    for warning in caught:
        if warning.category is PatchWarning:
            warnings.warn(warning.message, stacklevel=1)
    if inherited and "PORTER_TEST_NOTES" in os.environ:
        from porter.runner.session.child_activity import report_at_exit

        report_at_exit()  # a test may touch the device only here


def _import_on_hardware(need_device: bool) -> None:
    way_out = "Run `npu-smi info` to check the driver, or `export PORTER_DEVICE=sim` to simulate."
    try:
        import torch_npu

        found = not need_device or torch_npu.npu.device_count() > 0
    except (ImportError, OSError, RuntimeError) as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise PorterError(f"CANN is installed, but does not load: {cause}. {way_out}") from None
    if not found:
        visible = os.environ.get("ASCEND_RT_VISIBLE_DEVICES")
        hidden = "" if visible is None else f" with ASCEND_RT_VISIBLE_DEVICES={visible!r}"
        raise PorterError(f"CANN is installed, but finds no NPU{hidden}. {way_out}")


def _give_up(name: str, error: Exception) -> None:
    _states[name], _findings[name] = State.BROKEN, f"{type(error).__name__}: {error}"
    warnings.warn(
        f"porter's runtime patch {name} cannot be applied to torch "
        f"{device.installed_version('torch')} ({_findings[name]}). "
        f"Tests run without it. Set PORTER_PATCHES_OFF={name} to accept that.",
        PatchWarning,
        stacklevel=2,
    )


def _report_briefly(
    usual: Any, kind: type[BaseException], error: BaseException, trace: TracebackType | None
) -> None:
    """A ported file that runs as a script has no command line around it to catch the error."""
    if not isinstance(error, PorterError):
        usual(kind, error, trace)
        return
    print(f"porter: {error}", file=sys.stderr)
    sys.exit(2)
