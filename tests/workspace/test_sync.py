import os

import pytest

TEST = "import torch\n\nx = torch.ones(1, device='cuda')\n"


class Repository:
    def __init__(self, project):
        self.project, self.folder, self.url = project, project.origin, project.origin.as_uri()
        self.git("init", "-q", "-b", "main")
        self.git("config", "uploadpack.allowFilter", "true")

    def git(self, *arguments):
        identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
        return self.project.run("git", *identity, *arguments, cwd=self.folder).strip()

    def commit(self, files):
        for name, text in files.items():
            (self.folder / name).write_text(text)
        self.git("add", ".")
        self.git("commit", "-qm", "change")
        return self.git("rev-parse", "HEAD")


@pytest.fixture
def repository(project):
    return Repository(project)


def synced(project):
    top = project.root / "upstream_tests"
    return {str(p.relative_to(top)): p.read_text() for p in top.rglob("*") if p.is_file()}


def test_git_is_synced_sparsely_and_stays_at_its_pin_until_moved(project, repository):
    first = repository.commit({"test/test_a.py": "one\n", "setup.py": "not wanted\n"})
    project.porter("init", "--upstream", repository.url, "--ref", "main")
    project.porter("sync")
    assert first in (project.root / "porter.toml").read_text()
    repository.commit({"test/test_a.py": "two\n"})
    project.run("rm", "-r", "upstream_tests", ".porter")
    project.porter("sync")
    assert synced(project) == {"test/test_a.py": "one\n"}
    project.porter("sync", "--ref", "main")
    assert synced(project) == {"test/test_a.py": "two\n"}
    project.porter("sync", "--ref", first)
    assert synced(project) == {"test/test_a.py": "one\n"}


def test_a_ref_changed_by_hand_moves_the_pin_and_comments_stay(project, repository):
    repository.commit({"test/test_a.py": "one\n"})
    repository.git("tag", "-am", "release", "v1")
    repository.commit({"test/test_a.py": "two\n"})
    project.porter("init", "--upstream", repository.folder, "--ref", "main")
    project.porter("sync")
    settings = project.root / "porter.toml"
    settings.write_text(settings.read_text().replace('ref = "main"', 'ref = "v1"  # held back'))
    project.porter("sync")
    assert synced(project) == {"test/test_a.py": "one\n"}
    assert "# held back" in settings.read_text()


def test_an_unknown_ref_changes_nothing(project, repository):
    repository.commit({"test/test_a.py": "one\n"})
    project.porter("init", "--upstream", repository.url)
    project.porter("sync")
    before = (project.root / "porter.toml").read_text()
    assert "cannot get v9" in project.porter("sync", "--ref", "v9", code=2)
    assert (project.root / "porter.toml").read_text() == before
    assert synced(project) == {"test/test_a.py": "one\n"}


@pytest.mark.parametrize("option", ["--ref", "--upstream"])
def test_nothing_typed_is_read_by_git_as_an_option(project, repository, option):
    repository.commit({"test/test_a.py": "one\n"})
    project.porter("init", "--upstream", repository.url)
    assert "is not a" in project.porter("sync", f"{option}=--upload-pack=touch ran", code=2)


def test_a_password_is_kept_out_of_the_settings(project):
    assert "password" in project.porter("init", "--upstream", "https://a:b@localhost/x", code=2)
    assert not (project.root / "porter.toml").exists()


def test_files_that_sync_did_not_write_are_never_replaced(project):
    project.upstream({"test_a.py": "one\n", "test_gone.py": "x\n"})
    (project.root / "upstream_tests/test/test_own.py").write_text("own\n")
    project.upstream({"test_a.py": "two\n", "test_gone.py": None})
    wanted = {"test/test_a.py": "two\n", "test/test_own.py": "own\n"}
    assert synced(project) == wanted
    (project.origin / "test/test_own.py").write_text("theirs\n")
    (project.origin / "test/test_a.py").write_text("three\n")
    assert "test/test_own.py" in project.porter("sync", code=2)
    assert synced(project) == wanted


def test_a_link_out_of_upstream_is_left_out_by_name(project, tmp_path):
    (tmp_path / "secret").write_text("secret\n")
    os.symlink(tmp_path / "secret", project.origin / "test/out.py")
    os.symlink("test_a.py", project.origin / "test/in.py")
    assert "test/out.py was left out" in project.upstream({"test_a.py": "one\n"})
    assert synced(project) == {"test/test_a.py": "one\n", "test/in.py": "one\n"}


def test_a_teammates_new_pin_must_be_synced_before_anything_is_rebuilt(project):
    project.upstream({"test_a.py": TEST})
    settings = project.root / "porter.toml"
    settings.write_text(settings.read_text().replace('pin = "', 'pin = "0'))
    assert "Run `porter sync`" in project.porter("regen", code=2)


def test_init_adds_to_existing_ignore_rules_and_runs_once(project):
    (project.root / ".gitignore").write_text("build")
    project.upstream({"test_a.py": TEST})
    project.porter("apply", "--all")
    project.run("git", "init", "-q")
    assert project.run("git", "ls-files", "-o", "--exclude-standard").split() == [
        ".gitattributes",
        ".gitignore",
        "patches/test/test_a.py.diff",
        "porter.toml",
    ]
    assert (project.root / ".gitignore").read_text().startswith("build\n")
    assert "already" in project.porter("init", code=2)


def test_settings_that_lost_their_source_do_not_fall_back_to_another(project):
    (project.root / "porter.toml").write_text("format = 1\n")
    assert "names no upstream" in project.porter("sync", code=2)


def test_outside_a_workspace_the_message_names_init(project):
    assert "porter init" in project.porter("apply", "test_cuda.py", code=2)
