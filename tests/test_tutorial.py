"""Each command of the tutorial runs, and prints what the tutorial shows."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

REPOSITORY = Path(__file__).parent.parent


def test_the_tutorial(tmp_path):
    (tmp_path / "porter").symlink_to(REPOSITORY)
    (tmp_path / "gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
    environment = {
        **os.environ,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig"),
        "PORTER_DEVICE": "sim",
    }
    page = (REPOSITORY / "docs/tutorial.md").read_text()
    session = "".join(re.findall(r"```console\n(.*?)```", page, re.DOTALL))
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", session, re.MULTILINE)
    assert len(steps) > 15
    folder = tmp_path
    for command, shown in steps:
        if command.startswith("cd "):
            folder /= command.removeprefix("cd ")
            continue
        done = subprocess.run(
            f"{command} 2>&1",
            shell=True,
            cwd=folder,
            env=environment,
            stdout=subprocess.PIPE,
            text=True,
        )
        assert done.returncode == (1 if "1 finding." in shown else 0), done
        # A run may start with notes, such as that the tests are for another torch release.
        wanted = "..." + shown if command.startswith("porter test") else shown
        assert doctest.OutputChecker().check_output(wanted, done.stdout, doctest.ELLIPSIS), done
