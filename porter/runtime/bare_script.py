"""Runs a script as a reader of a bug report would: on torch_npu as it is, without the layer."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from porter.runtime import children, device, layer

NAME = "script.py"
TIMED_OUT = 124  # the exit code that `timeout` gives

_FOLDERS = re.compile(r'(?<=File ")/[^"\n]*/|(?<![\w.:/)\]])/(?:[\w.+@~-]+/)+')
_IN_PACKAGE = re.compile(r".*(?:-packages/|/(?=(?:torch|torch_npu)/))(.*)")


def run_bare(script: str, timeout: float) -> tuple[int, str]:
    """The exit code and the output of the script, in a fresh process on the chosen device.

    No runtime patch is applied, and transfer_to_npu is not imported.
    """
    folders = [children.STARTUP, *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    environment = os.environ | {
        "PORTER_DEVICE": device.choose(),
        layer.DEVICE_ONLY: "1",
        "PYTHONPATH": os.pathsep.join(os.path.abspath(folder) for folder in folders if folder),
    }
    with tempfile.TemporaryDirectory(prefix="porter-script-") as folder:
        Path(folder, NAME).write_text(script, encoding="utf-8")
        # A pipe would stay open for as long as any child of the script lives.
        with tempfile.TemporaryFile() as log:
            try:
                code = subprocess.run(
                    [sys.executable, "-u", NAME],
                    cwd=folder,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    timeout=timeout,
                ).returncode
            except subprocess.TimeoutExpired:
                code = TIMED_OUT
                log.write(f"\nThe script did not end within {timeout:g} seconds.".encode())
            log.seek(0)
            return code, without_paths(log.read().decode(errors="replace")).strip()


def without_paths(text: str) -> str:
    """A file of an installed package keeps its path in the package, and any other only its name."""

    def shortened(folders: re.Match[str]) -> str:
        found = _IN_PACKAGE.match(folders[0])
        return found[1] if found else ""

    return _FOLDERS.sub(shortened, text)
