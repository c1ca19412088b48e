"""Runs every patch's probe and checks its mend, for `porter doctor`."""

import inspect
import os
import warnings
from dataclasses import dataclass
from importlib import import_module

from porter.runtime import layer, patches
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
        warnings.simplefilter("ignore")  # the verdicts say what these would
        layer.activate()
        return [_diagnose(name, name in off) for name in patches.names()]


def _diagnose(name: str, off: bool) -> Diagnosis:
    try:
        if layer.states()[name] is State.WAITING:
            import_module(layer.load(name).AFTER)
        state = layer.states()[name]
        if state is State.BROKEN:
            return Diagnosis(name, "CANNOT BE APPLIED", healthy=False, seen=layer.finding(name))
        if state is State.NOT_NEEDED:
            return Diagnosis(name, "probe passes, so the patch steps aside")
        patch = layer.load(name)
        mended = patch.probe() is None
    except Exception as error:
        seen = f"{type(error).__name__}: {error}"
        return Diagnosis(name, "CANNOT BE PROBED", healthy=False, seen=seen)
    outcome = "patch turned off" if off else "mended"
    verdict = f"probe fails unpatched; {outcome}" if mended else "PROBE STILL FAILS WHEN PATCHED"
    fault = (inspect.getdoc(patch) or "").partition("\n\n")[0]
    return Diagnosis(name, verdict, mended, fault, layer.finding(name))
