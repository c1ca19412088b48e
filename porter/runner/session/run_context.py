"""The setting in which ported tests run in this process: workspace, device and known failures."""

import os
import sys
from argparse import Namespace
from functools import cache
from pathlib import Path
from typing import NoReturn
from unittest import mock

import pytest

from porter.errors import PorterError
from porter.results.known_failures import Entry, KnownFailures
from porter.results.outcomes import Place
from porter.runner.session import device_activity
from porter.runtime import children, device, layer
from porter.runtime.import_hooks import after_import

_HARNESS = "torch.testing._internal.common_utils"


def refuse(error: PorterError) -> NoReturn:
    """End the run: a fault in the installation is no failure of the file that met it first."""
    pytest.exit(f"porter: {error}", pytest.ExitCode.USAGE_ERROR)


def choose_device(options: Namespace) -> str:
    """Put the options where the layer reads them, here and in child processes, and check them."""
    if options.porter_device:
        os.environ["PORTER_DEVICE"] = options.porter_device
    if options.porter_patches_off:
        os.environ["PORTER_PATCHES_OFF"] = ",".join(options.porter_patches_off)
    layer.turned_off()
    return device.choose()


@cache
def await_torch() -> None:
    """Bring up the layer when torch is first imported, so a file can set variables before that."""
    children.take_over()
    after_import(_HARNESS, _set_harness_defaults)
    after_import(device_activity.STREAMS, device_activity.count_handles)
    after_import(device_activity.GRAPHS, device_activity.track_captures)


def _set_harness_defaults() -> None:
    """As upstream's conftest.py does: the JIT tests read GRAPH_EXECUTOR while they are imported."""
    with mock.patch.object(sys, "argv", sys.argv[:1]):
        sys.modules[_HARNESS].parse_cmd_line_args()


class Setting:
    def __init__(self, root: Path, options: Namespace) -> None:
        self.root = root
        self.generated = root / "generated"
        self.device = choose_device(options)
        self._known = None if options.porter_run_known else KnownFailures(root)
        self._chip = ""
        self._described = "simulated NPU" if self.device == "sim" else "NPU"

    def path_of(self, file: Path) -> str:
        return file.relative_to(self.generated).as_posix()

    def id_of(self, node: pytest.Item | pytest.Collector) -> str:
        """The id that known failures and results use. pytest's own depends on its rootdir."""
        _, separator, test = node.nodeid.partition("::")
        return self.path_of(node.path) + separator + test

    def start(self) -> None:
        """Learn about the device once, before any test can put a mock in the way."""
        if not self._chip:
            self._described = layer.describe_device()
            npu = sys.modules["torch"].npu
            self._chip = npu.get_device_name(0) if npu.device_count() else "no chip"

    @property
    def place(self) -> Place:
        if layer.states():  # it is up
            self.start()
        return Place(self.device, self._chip)

    def known_failure(self, test_id: str) -> Entry | None:
        if self._known is None or not (entries := self._known.matching(test_id)):
            return None
        if any(entry.where.chips for entry in entries):
            self.start()
        return self._known.find(test_id, self.place)

    def facts(self) -> dict[str, str]:
        chip = self.place.chip
        facts = {"device": f"{self._described}, {chip}" if chip else self._described}
        facts["patches-in-force"] = ", ".join(layer.in_force()) or "none"
        titles = {layer.State.OFF: "patches-off", layer.State.BROKEN: "patches-not-applicable"}
        for wanted, title in titles.items():
            if names := [name for name, state in layer.states().items() if state is wanted]:
                facts[title] = ", ".join(names)
        return facts
