"""Gives the layer to every Python process that a ported test starts, once it imports torch."""

import os
from collections.abc import Mapping
from functools import cache, wraps
from pathlib import Path
from typing import Any

STARTUP = str(Path(__file__).with_name("startup"))


def pass_on(device: str) -> None:
    """In the parent. Python runs the `sitecustomize` that it finds first on PYTHONPATH."""
    os.environ["PORTER_DEVICE"] = device
    os.environ.update(_additions(os.environ))
    _cover_own_environments()


def _additions(environment: Mapping[str, str]) -> dict[str, str]:
    from_scratch = "PORTER_DEVICE" not in environment
    settings = [name for name in os.environ if from_scratch and name.startswith("PORTER_")]
    missing = {name: os.environ[name] for name in settings if name not in environment}
    folders = str(environment.get("PYTHONPATH", "")).split(os.pathsep)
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
        start(*args, **options)

    subprocess.Popen.__init__ = start_with_layer  # type: ignore[method-assign]


def is_child() -> bool:
    return STARTUP in os.environ.get("PYTHONPATH", "").split(os.pathsep)
