"""`init` and `sync` choose torch_npu by upstream's version, and a run warns of another torch."""

import re

import pytest

from porter.workspace.layout import Workspace
from porter.workspace.upstream import other_torch_warning
from porter.workspace.upstream_version import read_version, torch_npu_for


def torch_npu(project):
    found = re.search(r'^torch_npu = "(.*)"', (project.root / "porter.toml").read_text(), re.M)
    return found and found[1]


def move_upstream(project, version, text):
    (project.origin / "version.txt").write_text(f"{version}\n")
    return project.upstream({"test_a.py": text})


def test_the_release_follows_upstream_but_a_choice_stays(project):
    assert "Set torch_npu" not in move_upstream(project, "2.7.0a0", "a = 1\n")
    assert torch_npu(project) == "2.7.1.post11"
    workspace = Workspace(project.root)
    assert other_torch_warning(workspace, "2.7.1+cpu") is None
    assert "from PyTorch 2.7, but torch 2.13.0 is" in other_torch_warning(workspace, "2.13.0")

    workspace.configure({"torch_npu": "2.8.0"})
    move_upstream(project, "2.7.1", "a = 2\n")
    assert torch_npu(project) == "2.8.0"
    assert "ported for torch_npu 2.8.0" in other_torch_warning(workspace, "2.7.1")

    (project.root / ".porter/synced.json").unlink()  # as in a fresh clone
    project.porter("sync")
    assert torch_npu(project) == "2.8.0"

    assert "Set torch_npu to 2.11.0.post3" in move_upstream(project, "2.11.0a0", "a = 3\n")
    assert torch_npu(project) == "2.11.0.post3"


def test_a_repository_tells_its_version_once_it_is_fetched(project):
    (project.origin / "test/test_a.py").write_text("a = 1\n")
    (project.origin / "version.txt").write_text("2.10.0a0\n")
    git = ("git", "-C", project.origin, "-c", "user.name=a", "-c", "user.email=a@example.com")
    for command in (["init", "-qb", "main"], ["add", "."], ["commit", "-qm", "a"]):
        project.run(*git, *command)
    project.porter("init", "--upstream", project.origin, "--ref", "main")
    assert torch_npu(project) is None
    project.porter("sync")
    assert torch_npu(project) == "2.10.0.post7"
    assert Workspace(project.root).settings.torch_npu == "2.10.0.post7"


@pytest.mark.parametrize(
    ("written", "ref", "expected"),
    [
        (b"\xef\xbb\xbf2.9.1\r\n", "v2.7.1", "2.9.1"),
        (b"2.9.0a0", "", "2.9.0.post9"),
        (b"2.12.1", "", "2.12.0.post3"),
        (b"2.6.0", "", "2.7.1.post11"),
        (b"3.0.0a0", "", "2.15.0.post1"),
        (b"\xffunknown", "", "2.13.0"),
        (None, "v2.8.0-rc2", "2.8.0.post5"),
        (None, "release/2.10", "2.10.0.post7"),
        (None, "main", "2.13.0"),
    ],
)
def test_versions(tmp_path, written, ref, expected):
    if written:
        (tmp_path / "version.txt").write_bytes(written)
    assert torch_npu_for(read_version(tmp_path, ref)) == expected
