"""This repository is a workspace, and its diffs must stay in step with its rules."""

import shutil
from pathlib import Path

REPOSITORY = Path(__file__).parent.parent


def test_the_committed_diffs_are_current_and_pass_check(project):
    shutil.copy(REPOSITORY / "porter.toml", project.root)
    for folder in ("patches", "upstream_tests"):
        shutil.copytree(REPOSITORY / folder, project.root / folder)
    assert (project.root / "patches/test/test_cuda.py.diff").exists()
    project.porter("regen", "--check")
    assert "no findings" in project.porter("check")
