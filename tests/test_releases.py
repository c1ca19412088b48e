"""The Makefile, the GitHub workflow and the manual name the pairs of porter/releases.py."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from porter.releases import PAIRS

REPOSITORY = Path(__file__).parent.parent


def plan(*arguments):
    command = ["make", "--dry-run", "--always-make", f"PYTHON={sys.executable}", "demo", *arguments]
    # MAKEFLAGS would pass on the TORCH of the `make test` that runs this.
    return subprocess.run(
        ["env", "-u", "MAKEFLAGS", *command], cwd=REPOSITORY, capture_output=True, text=True
    )


@pytest.mark.parametrize(
    ("arguments", "venv", "torch_npu"),
    [
        ([], ".venv", "2.13.0"),
        (["TORCH=2.7.1"], ".venvs/2.7.1", "2.7.1.post11"),
        (["TORCH=2.10"], ".venvs/2.10.0", "2.10.0.post7"),
    ],
)
def test_make_gives_each_pair_a_venv(arguments, venv, torch_npu):
    commands = plan(*arguments).stdout
    assert f"{venv}/bin/pip install --quiet --no-deps torch_npu=={torch_npu}\n" in commands
    assert f"{venv}/bin/porter test" in commands


@pytest.mark.parametrize("torch", ["2.6.0", "2.12.1", "latest"])
def test_make_refuses_a_torch_without_a_pair(torch):
    done = plan(f"TORCH={torch}")
    assert done.returncode != 0
    assert "porter runs on torch 2.7.1, 2.8.0" in done.stderr


def test_the_workflow_runs_every_pair_and_every_python():
    text = (REPOSITORY / ".github/workflows/test.yml").read_text()
    jobs = re.findall(r'torch: ([\d.]+), python: "([\d.]+)"', text)
    assert {torch for torch, _ in jobs} == set(PAIRS)
    assert {python for _, python in jobs} == {"3.10", "3.11", "3.12", "3.13"}


def test_the_manual_lists_every_pair():
    text = (REPOSITORY / "docs/reference/releases.md").read_text()
    assert dict(re.findall(r"^\| (2\.[\d.]+) \| (\S+) \|", text, re.MULTILINE)) == PAIRS
