"""Runs drafts on torch_npu as it is, and on the CPU without it."""

import os
import re
import sys
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal
from unittest import mock

from porter.plural import counted
from porter.results import outcomes, owners, signatures
from porter.results.outcomes import Result
from porter.runner.pool.experiments import run_jobs
from porter.runner.pool.jobs import Job
from porter.runner.reproduction.drafts import Draft
from porter.runner.session.run_context import choose_device
from porter.runner.suite import Suite
from porter.runtime.bare_script import run_bare, without_paths

_FILE = "test_scripts.py"
_HEAD = """\
import os
import runpy

import torch


def run(name):
    os.chdir(os.path.dirname(__file__))
    runpy.run_path(name, run_name="__main__")
"""
_LINE_IN_SCRIPT = re.compile(r'File "\d+\.py", line (\d+), in <module>')
_LAST_ERROR = re.compile(
    r".*^Traceback \(most recent call last\):\n(?: [^\n]*\n)*(.*)", re.S | re.M
)
_ON_CPU = [
    (r"^(import|from) torch_npu.*", ""),  # the lines keep their numbers
    (r"""(?<=['"])npu(:\d+)?(?=['":])""", "cpu"),
    (r"\.npu\(\)", ".cpu()"),
    (r"\.is_npu\b", ".is_cpu"),
]
_IN_FLOAT32 = [
    (r"\btorch\.(float64|double)\b", "torch.float32"),
    (r"\btorch\.(complex128|cdouble)\b", "torch.complex64"),
    (r"\.double\(\)", ".float()"),
    (r"\bDouble(?=Tensor|Storage)", "Float"),
]


class Trials:
    def __init__(self, root: Path, env: Mapping[str, str], timeout: float) -> None:
        self._root, self._env, self._timeout = root, env, timeout

    def on_npu(self, scripts: Iterable[str], **settings: str) -> dict[str, Result]:
        return self._run("own", "without the runtime layer", scripts, settings)

    def on_cpu(self, scripts: Iterable[str]) -> dict[str, Result]:
        """The result of each script when it names the CPU in the place of the NPU."""
        changed = {script: _replaced(script, _ON_CPU) for script in scripts}
        results = self._run("upstream", "on the CPU", changed.values(), {})
        return {script: results[text] for script, text in changed.items()}

    def by_itself(self, script: str, failure: Result) -> str | None:
        """Its output when it runs with no pytest, if it still fails as the test did."""
        with mock.patch.dict(os.environ, self._env):
            choose_device(Suite(self._root, self._root, "own"))
            code, output = run_bare(script, self._timeout)
        error = _LAST_ERROR.match(output)
        expected = failure.failed(without_paths(failure.message), without_paths(failure.traceback))
        if code and error and owners.same_error(expected, failure.failed(error[1], output)):
            return output
        return None

    def _run(
        self,
        kind: Literal["own", "upstream"],
        how: str,
        scripts: Iterable[str],
        settings: Mapping[str, str],
    ) -> dict[str, Result]:
        """Each script is a test, so that it gets a fork of its own and torch is imported once."""
        tests = {f"test_{n}": script for n, script in enumerate(dict.fromkeys(scripts))}
        if not tests:
            return {}
        print(f"Running {counted(len(tests), 'script')} {how}.", file=sys.stderr)
        with tempfile.TemporaryDirectory(prefix="porter-scripts-") as name:
            folder, text = Path(name).resolve(), _HEAD
            for number, (test, script) in enumerate(tests.items()):
                (folder / f"{number}.py").write_text(script, encoding="utf-8")
                text += f"\n\ndef {test}():\n    run('{number}.py')\n"
            (folder / _FILE).write_text(text)
            results = run_jobs(
                Suite(self._root, folder, kind),
                [Job(folder, _FILE, [test]) for test in tests],
                arguments=["--noconftest"],
                env={**self._env, **settings},
                timeout=self._timeout,
            )
        by_test = {result.test: result for result in results}
        nothing = Result(_FILE, "", outcomes.SKIPPED)
        return {script: by_test.get(test, nothing) for test, script in tests.items()}


def fails_like(failure: Result, draft: Draft, trial: Result) -> bool:
    """Whether the draft came as far as the test's statement, and had the test's error there."""
    lines = _LINE_IN_SCRIPT.findall(trial.traceback)
    is_there = bool(lines) and int(lines[-1]) >= draft.failing_line
    return is_there and owners.same_error(failure, trial)


def is_assertion(failure: Result) -> bool:
    error = signatures.error_type(signatures.headline(failure.message, failure.detail))
    return error in ("AssertionError", "Failed")


def in_float32(script: str) -> str:
    return _replaced(script, _IN_FLOAT32)


def _replaced(script: str, table: list[tuple[str, str]]) -> str:
    for pattern, replacement in table:
        script = re.sub(pattern, replacement, script, flags=re.MULTILINE)
    return script
