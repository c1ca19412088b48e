"""Runs every patch's probe and checks its fix, for `porter doctor`."""

import inspect
import os
import re
import warnings
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from porter.runtime import device, layer, patches
from porter.runtime.layer import State


@dataclass(frozen=True)
class Diagnosis:
    name: str
    verdict: str
    healthy: bool = True
    fault: str | None = None
    seen: str | None = None


def diagnose() -> list[Diagnosis]:
    """Call it before the layer is active: a patch that is turned off has to be probed too."""
    off = layer.turned_off()
    os.environ.pop("PORTER_PATCHES_OFF", None)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # torch's test harness warns when it is imported
        layer.activate(tolerant=True)
        return [_diagnose(name, name in off) for name in patches.names()]


def _diagnose(name: str, off: bool) -> Diagnosis:
    if layer.states[name] is State.WAITING:
        module = layer.load(name).AFTER
        try:
            import_module(module)
        except Exception as error:
            absent = isinstance(error, ModuleNotFoundError) and error.name
            if absent and f"{module}.".startswith(f"{absent}."):
                return Diagnosis(name, "not needed", seen=f"there is no module {absent}")
            seen = f"{type(error).__name__}: {error}"
            return Diagnosis(name, "CANNOT BE PROBED", healthy=False, seen=seen)
    state, seen = layer.states[name], layer.findings.get(name) or "the probe finds nothing wrong"
    if state is State.BROKEN:
        return Diagnosis(name, "CANNOT BE APPLIED", healthy=off, seen=seen)
    if state is State.NOT_NEEDED:
        return Diagnosis(name, "not needed", seen=seen)
    verdict = "the probe finds a fault; " + ("the patch is off" if off else "fixed")
    fault = (inspect.getdoc(layer.load(name)) or "").partition("\n\n")[0]
    return Diagnosis(name, verdict, fault=fault or "The patch does not say.", seen=seen)


def ascend_versions() -> dict[str, str]:
    """Of CANN and of the driver, as their installers wrote them down."""
    cann, driver = device.find_cann(), Path(device.CANN_ROOTS[0], "driver/version.info")
    files = {
        "CANN": cann.parent.glob("*/ascend_*_install.info") if cann else (),
        "driver": [driver],
    }
    found = {}
    for name, paths in files.items():
        texts = (path.read_text(errors="replace") for path in paths if os.access(path, os.R_OK))
        versions = (each for text in texts for each in re.findall(r"(?im)^version=(.+)", text))
        found[name] = next(versions, "not found").strip()
    return found
