"""What the tests of this process run with: their folder, the device and the known failures."""

import os
import sys
import tempfile
from argparse import Namespace
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import NoReturn
from unittest import mock

import pytest

from porter.errors import PorterError
from porter.import_hooks import after_import
from porter.results import notes, outcomes
from porter.results.known_failures import Entry, KnownFailures
from porter.results.notes import Note, NoteFile
from porter.results.outcomes import Place, Result
from porter.runner import processes, tested_code
from porter.runner.rerun import RerunCommand
from porter.runner.session import (
    device_health,
    hardware_classes,
    missing_packages,
    simulator_limits,
)
from porter.runner.suite import Suite, is_worker
from porter.runtime import (
    activation,
    activity,
    cpu_fallback,
    device,
    layer,
    patches,
    torch_npu_code,
)
from porter.simulator import machine, wrong_values
from porter.syntax.test_ids import join_id, split_first

_HARNESS = "torch.testing._internal.common_utils"
# With these, PyTorch's tests take the machine for one of PyTorch's or Meta's own. They then leave
# tests out, or turn skips into passes.
_CI_VARIABLES = ("CI", "SANDCASTLE", "TW_JOB_USER")


def choose_device(suite: Suite, options: Namespace | None = None) -> str:
    """Put the options where the layer reads them, here and in child processes, and check them."""
    if suite.kind == "upstream":
        os.environ["TORCH_DEVICE_BACKEND_AUTOLOAD"] = "0"
        return "cpu"
    if suite.kind == "own":
        os.environ[layer.DEVICE_ONLY] = "1"
    else:
        os.environ.pop(layer.DEVICE_ONLY, None)
        os.environ[patches.WORKSPACE] = str(suite.root)
    if options and options.porter_device:
        os.environ["PORTER_DEVICE"] = options.porter_device
    if options and options.porter_patches_off:
        os.environ["PORTER_PATCHES_OFF"] = ",".join(options.porter_patches_off)
    if options and options.porter_torch_npu:
        os.environ[torch_npu_code.VARIABLE] = options.porter_torch_npu
    torch_npu_code.choose(suite.root)
    layer.turned_off()
    wrong_values.level()
    return device.choose()


def narrowing_options(options: Namespace) -> list[str]:
    """Those of pytest's options in force that leave out some tests of a file."""
    names = {"keyword": "-k", "markexpr": "-m", "deselect": "--deselect", "lf": "--lf"}
    names["hw_classification"] = hardware_classes.OPTION
    return [spelling for name, spelling in names.items() if getattr(options, name, None)]


@cache
def await_torch(suite: Suite) -> None:
    """Bring up the layer when torch is first imported, so a file can set variables before that."""
    for name in _CI_VARIABLES:
        os.environ.pop(name, None)
    # The harness's hint names a file in upstream's tree. porter prints a command of its own.
    os.environ.setdefault("PYTORCH_PRINT_REPRO_ON_FAILURE", "0")
    after_import(_HARNESS, _set_harness_defaults)
    if suite.kind == "upstream":
        return
    activation.activate_with_torch()
    after_import(activity.STREAMS, partial(activity.count_handles, f"{suite.tests}{os.sep}"))
    after_import("torch_npu", cpu_fallback.watch_and_prove)
    after_import(device_health.GRAPHS, device_health.track_captures)


def _set_harness_defaults() -> None:
    """As upstream's conftest.py does: the JIT tests read GRAPH_EXECUTOR while they are imported."""
    # An older harness has no such function, and reads the command line while it is imported.
    if parse := getattr(sys.modules[_HARNESS], "parse_cmd_line_args", None):
        with mock.patch.object(sys, "argv", sys.argv[:1]):
            parse()


class RunContext:
    def __init__(self, suite: Suite, config: pytest.Config) -> None:
        self.suite = suite
        self.tests = suite.tests
        self.device = choose_device(suite, config.option)
        self._config = config
        self._known = None if config.option.porter_run_known else KnownFailures(suite.root)
        self._rerun = RerunCommand(suite, self.device, run_known=self._known is None)
        self._chip = ""
        self.simulated_devices = 0  # it stays 0 if some are hidden, since more would not help
        self._tested_code = {} if is_worker() else tested_code.facts(suite.root)  # the pool's job
        self._fatal: list[str] = []
        self.patches_used_on_import: set[str] = set()  # no single test can be named for these
        self._missing_packages: set[str] = set()
        self._described = {"sim": "simulated NPU", "npu": "NPU", "cpu": "CPU"}[self.device]
        self._notes = NoteFile(self._scratch_folder() / "notes")
        self._notes.receive_notes()
        config.add_cleanup(self._notes.close)

    def _scratch_folder(self) -> Path:
        if is_worker():  # the pool reads the notes too, and removes them
            return Path(os.environ[processes.SCRATCH])
        folder = tempfile.TemporaryDirectory(prefix="porter-notes-")
        self._config.add_cleanup(folder.cleanup)
        return Path(folder.name)

    def path_of(self, file: Path) -> str:
        return file.relative_to(self.tests).as_posix()

    def blank_result(self, node: pytest.Item | pytest.Collector) -> Result:
        """Its id is the one that known failures use. pytest's own depends on its rootdir."""
        file, test = self.path_of(node.path), split_first(node.nodeid)[1]
        return Result(file, test, "", place=self.place, rerun=self._rerun.of(join_id(file, test)))

    def start(self) -> None:
        """Learn about the device once, before any test can put a mock in the way."""
        if not self._chip:
            self._described = layer.describe_device()
            self._chip = layer.chip()
            if self.device == "sim" and machine.VISIBLE not in os.environ:
                self.simulated_devices = machine.from_environment().devices

    @property
    def place(self) -> Place:
        if layer.started():
            with suppress(PorterError):  # the next look at the notes ends the run
                self.start()
        return Place(self.device, self._chip)

    def known_failure(self, test_id: str) -> Entry | None:
        if self._known is None or not (entries := self._known.matching(test_id)):
            return None
        if any(entry.where.chips for entry in entries):
            self.start()
        return self._known.find(test_id, self.place)

    def expecting(self, failure: Result) -> Entry | None:
        return self._known.expecting(failure) if self._known else None

    def look_for_missing_packages(self, failure: Result) -> None:
        self._missing_packages |= missing_packages.pip_arguments(failure, self.tests)

    def new_notes(self) -> list[Note]:
        """The notes since the last call. This ends the run if a runtime patch has failed."""
        found = list(dict.fromkeys(self._notes.read_new()))
        self._fatal += [note.what for note in found if note.kind == notes.FATAL]
        try:
            layer.raise_failure()
        except PorterError as error:
            self._exit(str(error), 2 if self._fatal else pytest.ExitCode.USAGE_ERROR)
        if self._fatal:
            self._exit(self._fatal[0], 2)
        if self.device != "sim":
            return [note for note in found if note.kind not in simulator_limits.KINDS]
        return found

    def stop_run(self, error: PorterError) -> NoReturn:
        """A fault in the installation is not a failure of the file that met it first."""
        self.new_notes()
        self._exit(str(error), pytest.ExitCode.USAGE_ERROR)

    def _exit(self, reason: str, code: int) -> NoReturn:
        getattr(self._config, "workeroutput", {})["porter-stop"] = reason, int(code)  # xdist
        pytest.exit(f"porter: {reason}", code)

    def facts(self) -> dict[str, str]:
        chip = self.place.chip
        facts = {"device": f"{self._described}, {chip}" if chip else self._described}
        if self.device == "sim" and wrong_values.level() != wrong_values.OFF:
            facts["wrong-values"] = wrong_values.level()
        if fault := layer.started() and cpu_fallback.fault():
            facts["cpu-fallback-watch"] = f"not working, so a pass may have run on the CPU: {fault}"
        facts |= {"pair": device.describe_pair(), **self._tested_code}
        if self._missing_packages:
            facts[outcomes.MISSING_PACKAGES] = ", ".join(sorted(self._missing_packages))
        if self.suite.kind != "ported":
            return {**facts, "patches-in-force": "none"}
        facts["patches-in-force"] = ", ".join(layer.in_force()) or "none"
        if off := [name for name, state in layer.states.items() if state is layer.State.OFF]:
            facts["patches-off"] = ", ".join(off)
        if self.patches_used_on_import:
            facts["patches-used-on-import"] = ", ".join(sorted(self.patches_used_on_import))
        if unrecorded := layer.unrecorded():
            facts["patches-with-no-record-of-use"] = ", ".join(unrecorded)
        return facts
