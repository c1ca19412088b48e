"""The benchmarks run, on a tiny tree. No time is asserted."""

import re
import sys
from pathlib import Path

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
TESTS = """\
import torch


class TestA(TestCase):
    def test_beside(self):
        a = torch.ones(1).cuda()
        b = 1

    def test_clash(self):
        c = 1

    def test_far(self):
        d = 1
"""


def test_commands(project):
    project.upstream({"test_cuda.py": TESTS, "test_other.py": "x = 1\n"})
    script = BENCHMARKS / "commands.py"
    output = project.run(sys.executable, script, project.origin, "--only=tree", "--sample=0.5")
    assert "estimate: a seeded sample of 1 files" in output
    assert len(re.findall(r"\| (met|\*\*missed\*\*) \|", output)) == 7
    assert "| tree | `export` |" in output


def test_carrying(project):
    project.upstream({"test_cuda.py": TESTS})
    project.porter("apply", "--all")
    for name in "bcd":
        project.edit("test_cuda.py", f"{name} = 1", f"{name} = 2")
    project.porter("save", "--reason", "Needed")
    newer = project.root.parent / "newer" / "test"
    newer.mkdir(parents=True)
    (newer / "test_cuda.py").write_text(TESTS.replace("(1)", "(9)").replace("c = 1", "c = 3"))
    output = project.run(sys.executable, BENCHMARKS / "carrying.py", project.root, newer.parent)
    for row in "| Carried | 2 | 1 |", "| Reported | 1 | 2 |", "| Lost | 0 | 0 |":
        assert row in output
