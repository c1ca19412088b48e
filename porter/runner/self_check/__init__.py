"""Runs porter's own small tests on the installed torch_npu, for `porter doctor --self-check`."""

import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

from porter.results import outcomes, summary
from porter.results.outcomes import Place, Result, Run
from porter.runner.pool.jobs import Job
from porter.runner.pool.progress import SILENT, Progress
from porter.runner.pool.scheduler import Pool
from porter.runner.session.run_context import choose_device
from porter.runner.suite import Suite
from porter.runtime.bare_script import without_paths
from porter.workspace import settings

TEST_SECONDS = 300
# The two workers wait for each other, so they start first.
_FILES = {
    "test/first_worker.py": "two workers",
    "test/second_worker.py": "two workers",
    "test/layer.py": "layer",
    "test/forking.py": "forking",
    "test/compiling.py": "compile",
    "test/distributed/hccl.py": "HCCL",
}
_CRASHES = "test_a_planted_crash_is_seen"
_TRACEBACK_LINES = 30


def run_checks() -> Run:
    """Call it before this process starts the layer."""
    progress = Progress(None, None, SILENT, 0)
    with TemporaryDirectory(prefix="porter-check-") as root, mock.patch.dict(os.environ):
        suite = Suite.ported(Path(root))
        (suite.root / settings.NAME).touch()
        shutil.copytree(Path(__file__).with_name("test"), suite.tests / "test")
        shutil.copyfile(suite.tests / "test/first_worker.py", suite.tests / "test/second_worker.py")
        pool = Pool(suite, [], TEST_SECONDS, None, Place(choose_device(suite)), progress)
        pool.run([Job(suite.tests, path) for path in _FILES], workers=2)
    return progress.run


def verdict(result: Result) -> str:
    """`ok`, `FAILED` or `NOT CHECKED`. Each test uses the device, so porter must have seen that."""
    if result.test == _CRASHES:
        return "ok" if result.message.startswith(outcomes.CRASHED) else "FAILED"
    if result.outcome == outcomes.PASSED:
        return "ok"
    return "FAILED" if result.outcome in (outcomes.FAILED, *outcomes.PASSES) else "NOT CHECKED"


def report(run: Run) -> list[str]:
    """It names no folder of this machine, so that it can be sent as it is."""
    order = list(_FILES)
    lines, details = summary.facts(run.facts, verbose=True), []
    for result in sorted(run.results, key=lambda result: order.index(result.file)):
        found = verdict(result)
        what = result.test.removeprefix("test_").replace("_", " ") or "the file does not load"
        why = "" if found == "ok" else f" ({result.outcome}{summary.reason(result)})"
        lines.append(f"{found:<12}{_FILES[result.file]}: {what}{why}")
        if found == "FAILED" and result.detail:
            details += ["", f"==== {result.id}", *result.traceback.splitlines()[-_TRACEBACK_LINES:]]
            details += result.output.splitlines()[-_TRACEBACK_LINES:]
    return list(map(without_paths, lines + details))
