"""This repository is a workspace, and its diffs must stay in step with its rules."""

import os
import shutil
from pathlib import Path

import pytest
from pairs import needs_triton

from porter.results import junit

REPOSITORY = Path(__file__).parent.parent


def copy_workspace(project):
    shutil.copy(REPOSITORY / "porter.toml", project.root)
    for folder in ("patches", "upstream_tests"):
        shutil.copytree(REPOSITORY / folder, project.root / folder)


def test_the_committed_diffs_are_current_and_pass_check(project):
    copy_workspace(project)
    assert (project.root / "patches/test/test_cuda.py.diff").exists()
    project.porter("regen", "--check")
    assert "no findings" in project.porter("check")


@pytest.mark.parametrize("triton", [pytest.param("on", marks=needs_triton), "off"])
def test_the_compiled_tests_pass_on_both_backends(project, triton):
    copy_workspace(project)
    files = ("test_rng_prims.py", "inductor/test_checkpoint_dropout.py")
    project.porter("apply", *files)
    environment = {**os.environ, "PORTER_DEVICE": "sim", "PORTER_SIM_TRITON": triton}
    output = project.porter("test", *files, "-k", "inductor or compiled", env=environment)
    results = junit.read_run(project.root / ".porter/results.xml").results
    assert [result.outcome for result in results] == ["passed"] * 4, output
    why = "PORTER_SIM_TRITON is off." if triton == "off" else ""
    assert {result.other_compiler for result in results} == {why}
    assert (f"compiled without torch_npu's backend: 4 tests. {why}" in output) == bool(why)
