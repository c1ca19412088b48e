"""Fixtures that drive porter as users do: through its command line, in a folder of their own."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

# Importing Triton costs each process a second. The tests of torch_npu's own backend turn it on.
os.environ["PORTER_SIM_TRITON"] = "off"


class Project:
    """A workspace at `root`, and the folder at `origin` that stands for a PyTorch checkout."""

    def __init__(self, folder: Path):
        self.root = folder / "workspace"
        self.origin = folder / "pytorch"
        self.root.mkdir(parents=True)
        (self.origin / "test").mkdir(parents=True)

    def run(self, *command, code=0, **options):
        """Run a program in the workspace and return what it printed. `code=None` takes any."""
        done = subprocess.run(
            [str(word) for word in command],
            **{"cwd": self.root, **options},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert code in (None, done.returncode), done.stdout
        return done.stdout

    def porter(self, *arguments, **options):
        output = self.run(sys.executable, "-m", "porter", *arguments, **options)
        assert arguments[0] == "test" or "Traceback" not in output, output
        return output

    def pytest(self, *arguments, **options):
        return self.run(sys.executable, "-m", "pytest", *arguments, **options)

    def git(self, *arguments, **options):
        identity = "-c", "user.name=Test", "-c", "user.email=test@example.invalid"
        return self.run("git", *identity, "-c", "core.editor=true", *arguments, **options)

    def commit(self, **options):
        self.git("add", "-A", **options)
        self.git("commit", "-qm", "Change", **options)

    def clone(self, name="clone"):
        """A fresh clone, as CI has it after `porter sync`."""
        other = Project(self.root.parent / name)
        self.git("clone", "-q", ".", other.root)
        other.porter("sync")
        return other

    def upstream(self, files):
        """Write files under upstream's test/ (None deletes one), and sync them in."""
        for name, content in files.items():
            path = self.origin / "test" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            elif isinstance(content, bytes):
                path.write_bytes(content)
            else:
                path.write_text(textwrap.dedent(content).lstrip("\n"), encoding="utf-8")
        if not (self.root / "porter.toml").exists():
            self.porter("init", "--upstream", self.origin)
        return self.porter("sync")

    def configure(self, toml):
        """Add top-level keys, or tables, to porter.toml."""
        path = self.root / "porter.toml"
        toml = textwrap.dedent(toml).strip() + "\n"
        old = path.read_text()
        path.write_text(old + toml if toml.startswith("[") else toml + old)

    def generated(self, name):
        return self.root / "generated" / "test" / name

    def edit(self, name, old, new):
        """Make a hand edit in generated/."""
        path = self.generated(name)
        content = path.read_bytes()
        assert content.count(old.encode()) == 1, content
        path.write_bytes(content.replace(old.encode(), new.encode()))


@pytest.fixture(scope="session", autouse=True)
def outside_any_workspace():
    """This repository is a workspace too, so the plugin has made its choices for all children."""
    os.environ.pop("PORTER_WORKSPACE", None)
    os.environ.pop("PORTER_TORCH_NPU", None)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
