"""The command that runs one test again in the same way."""

import os
import shlex

from porter.runner.suite import Suite
from porter.runtime import torch_npu_code

# Settings that change what a test does.
_VARIABLES = ("PORTER_SIM_", "PYTORCH_TEST")
# Read now, before the import of a test or of torch_npu.testing can set some.
_SETTINGS = [
    f"{name}={shlex.quote(value)}"
    for name, value in sorted(os.environ.items())
    if name.startswith(_VARIABLES)
]


class RerunCommand:
    def __init__(self, suite: Suite, device: str, *, run_known: bool) -> None:
        # A path in generated/ is a target from anywhere in the workspace.
        folder = "generated" if suite.kind == "ported" else os.path.relpath(suite.tests)
        self._folder = "" if folder == "." else f"{folder}/"
        self._options = ["--porter-device", device]
        code = os.environ.get(torch_npu_code.VARIABLE)
        if code and code != str(torch_npu_code.default(suite.root) or torch_npu_code.WHEEL):
            self._options += [torch_npu_code.OPTION, code]
        if patches_off := os.environ.get("PORTER_PATCHES_OFF"):
            self._options += ["--porter-patches-off", patches_off]
        if run_known:
            self._options.append("--porter-run-known")

    def of(self, test_id: str) -> str:
        words = ["porter", "test", self._folder + test_id, *self._options]
        return " ".join([*_SETTINGS, shlex.join(words)])
