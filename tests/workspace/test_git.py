"""porter inside real git hooks, where git's variables name the repository of the hook."""

import os
import shlex
import sys

import pytest
from conftest import Project

from porter.workspace.git_history import History

PORTER = f"{shlex.quote(sys.executable)} -m porter"
SOURCE = "import torch\n\n\ndef test_sum():\n    assert torch.ones(2).cuda().sum() == 2\n"


def commit_with_hook(project, script, folder, *options):
    """Commit in `folder` with this pre-commit hook, and return what was printed."""
    hook = project.root.parent / "hooks/pre-commit"
    hook.parent.mkdir()
    hook.write_text(f"#!/bin/sh\nset -e\n{script}\n")
    hook.chmod(0o755)
    setting = f"core.hooksPath={hook.parent}"
    return project.git("-c", setting, "commit", "--allow-empty", "-m", "Hook", *options, cwd=folder)


def python(code):
    return shlex.join([sys.executable, "-c", f"from pathlib import Path; {code}"])


def stage(root, name):
    return python(
        f"from porter.workspace.unmerged import stage; stage(Path({str(root)!r}), {name!r})"
    )


@pytest.fixture
def other(tmp_path):
    """The second work tree of another repository. Its hooks get an absolute GIT_DIR."""
    main = Project(tmp_path / "other")
    main.git("init", "-q")
    main.git("commit", "-qm", "Start", "--allow-empty")
    main.git("worktree", "add", "-q", tmp_path / "other/tree")
    return tmp_path / "other/tree"


def test_sync_in_a_hook_leaves_the_repository_of_the_hook_alone(project, other):
    (project.origin / "test/test_a.py").write_text(SOURCE)
    project.git("init", "-q", cwd=project.origin)
    project.commit(cwd=project.origin)
    project.porter("init", "--upstream", project.origin.as_uri())
    commit_with_hook(project, f"cd {project.root} && {PORTER} sync", other)
    assert (project.root / "upstream_tests/test/test_a.py").read_text() == SOURCE
    assert project.git("remote", cwd=other) == project.git("ls-files", cwd=other) == ""


def test_a_binary_patch_in_a_hook_leaves_the_repository_of_the_hook_alone(project, other):
    project.upstream({"data.bin": b"\0old"})
    project.git("init", "-q", cwd=project.origin)
    project.commit(cwd=project.origin)
    (project.origin / "test/data.bin").write_bytes(b"\0new")
    project.git("diff", "--binary", f"--output={project.root}/data.patch", cwd=project.origin)
    commit_with_hook(project, f"cd {project.root} && {PORTER} import data.patch", other)
    assert project.generated("data.bin").read_bytes() == b"\0new"
    assert project.git("config", "core.bare", cwd=other) == "false\n"


def test_a_file_is_staged_in_the_workspace_and_not_where_the_hook_runs(project, other):
    project.git("init", "-q")
    (project.root / "record").write_text("conflict")
    commit_with_hook(project, stage(project.root, "record"), other)
    assert project.git("ls-files") == "record\n"
    assert project.git("ls-files", cwd=other) == ""


def test_a_file_that_is_staged_during_commit_all_is_in_that_commit(project):
    project.git("init", "-q")
    (project.root / "record").write_text("conflict")
    commit_with_hook(project, stage(project.root, "record"), project.root, "--all")
    assert project.git("ls-tree", "--name-only", "HEAD") == "record\n"


def test_a_workspace_in_a_subfolder_finds_its_files_in_a_hook(project, other):
    (other / "sub").mkdir()
    (other / "sub/porter.toml").touch()
    project.commit(cwd=other)
    listing = python(
        "from porter.workspace.git_history import History; "
        "print(list(History(Path('sub').resolve(), '').files('HEAD', 'porter.toml')))"
    )
    assert "['porter.toml']" in commit_with_hook(project, listing, other)


def test_a_repository_that_is_kept_elsewhere_is_found_by_its_variables(project, monkeypatch):
    monkeypatch.setenv("GIT_DIR", os.fspath(project.origin / "repository"))
    monkeypatch.setenv("GIT_WORK_TREE", os.fspath(project.root))
    (project.root / "porter.toml").touch()
    project.git("init", "-q")
    project.commit()
    assert list(History(project.root, "").files("HEAD")) == ["porter.toml"]
