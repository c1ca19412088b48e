"""A seeded walk through edit, save, bump, rule change, kill and regen."""

import os
import random
import re

import pytest
from forked_command import porter

from porter.rewrite.engine import port
from porter.syntax.outline import outline
from porter.workspace.rule_options import Options

CONFLICT = re.compile(r"<<<<<<<.*?\n(.*?)\|\|\|\|\|\|\|.*?=======\n(.*?)>>>>>>>.*?\n", re.DOTALL)


class Walk:
    def __init__(self, project, seed):
        self.project, self.rng = project, random.Random(seed)
        self.tests = {f"test_{n}": self.lines(4) for n in range(4)}
        self.marks = {}  # each hand edit, and the test that it was made in
        self.write_upstream()
        porter(project, "init", "--upstream", str(project.origin))
        assert porter(project, "sync") == porter(project, "apply", "--all") == 0
        self.settings = project.root / "porter.toml"
        self.file = project.generated("test_a.py")

    def lines(self, count):
        kinds = ["x = torch.ones({}, device='cuda')", "y = x + {}", "self.assertEqual(y, {})"]
        return [self.rng.choice(kinds).format(self.rng.randrange(3)) for _ in range(count)]

    def write_upstream(self):
        tests = [
            f"\n    def {name}(self):\n" + "".join(f"        {line}\n" for line in body)
            for name, body in self.tests.items()
        ]
        text = "import torch\n\n\nclass TestA:\n    x = torch.cuda.Event\n" + "".join(tests)
        (self.project.origin / "test/test_a.py").write_text(text)

    def run(self, *arguments):
        die_at = self.rng.randrange(7) if self.rng.random() < 0.4 else None
        porter(self.project, *arguments, die_at=die_at)

    def edit(self):
        text = outline(self.file.read_bytes())
        at = self.rng.choice([n for n, line in enumerate(text.lines) if line.startswith(b" " * 8)])
        if b"<<<<<<<" not in self.file.read_bytes():
            mark, lines = f"mark_{len(self.marks)}_", list(text.lines)
            added = f"  # {mark}\n" if self.rng.random() < 0.5 else f"\n        {mark}()\n"
            lines[at] = lines[at].rstrip() + added.encode()
            self.file.write_bytes(b"".join(lines))
            self.marks[mark] = text.owners[at]

    def resolve(self):
        """Keep both sides, as a careful person would."""
        self.file.write_text(CONFLICT.sub(r"\1\2", self.file.read_text()))

    def save(self):
        self.resolve()
        self.run("save", "--reason", "because")

    def bump(self):
        names = self.rng.sample(list(self.tests), len(self.tests))
        self.tests = {name: self.tests[name] for name in names}
        body = self.tests[names[0]]
        at = self.rng.randrange(len(body))
        body[at : at + self.rng.randrange(2)] = self.lines(self.rng.randint(1, 2))
        self.write_upstream()
        self.run("sync")

    def change_a_rule(self):
        rename = '[renames]\n"torch.ones" = "torch.zeros"\n'
        text = self.settings.read_text()
        self.settings.write_text(text.replace(rename, "") if rename in text else text + rename)

    def regen(self):
        self.run("regen")

    def apply(self):
        self.run("apply", "--all")

    def assert_every_edit_is_in_its_test(self):
        text = outline(self.file.read_bytes())
        for mark, test in self.marks.items():
            lines = zip(text.lines, text.owners, strict=True)
            assert {owner for line, owner in lines if mark.encode() in line} == {test}


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("seed", range(int(os.environ.get("PORTER_TEST_WALKS", "8"))))
def test_no_edit_is_lost(project, seed):
    port(b"x.cuda()\n", "test/a.py", Options())  # so that the forks need not import libcst
    walk = Walk(project, seed)
    steps = [walk.edit, walk.edit, walk.save, walk.bump, walk.change_a_rule, walk.regen, walk.apply]
    for _ in range(40):
        walk.rng.choice(steps)()
        walk.assert_every_edit_is_in_its_test()
    walk.edit()
    assert porter(project, "sync") == 0
    for _ in range(3):
        walk.resolve()
        porter(project, "save", "--reason", "because")
        porter(project, "regen")
    assert porter(project, "status") == 0
    project.run("rm", "-r", "generated", ".porter")
    assert porter(project, "apply", "--all") == 0
    assert walk.marks
    walk.assert_every_edit_is_in_its_test()
