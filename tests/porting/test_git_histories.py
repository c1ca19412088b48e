"""Seeded random git histories: edits, known failures, bumps, merges, rebases and cherry-picks.

Each hand edit and known failure carries a mark of its own. After every step, a mark is in the
result, is on record as a conflict, or was removed on purpose.
"""

import json
import os
import random
import re
import shutil

import pytest
from forked_command import porter

from porter.results.known_failures import Entry, KnownFailures, Where
from porter.rewrite.engine import port
from porter.workspace.rule_options import Options

FILES = "test_a.py", "test_b.py"  # alike, so that git takes one's diff for the other's
BRANCHES = "one", "two", "three"
MARK = re.compile(r"mark_\d+_")
ANY = None  # exit code


class History:
    def __init__(self, project, seed):
        self.project, self.rng, self.git = project, random.Random(seed), project.git
        self.count = 0
        self.marks = {}  # at each commit: those in the files, and those in open conflicts
        self.bodies = [[f"x = ones({t}{n}, device='cuda')" for n in range(3)] for t in range(1, 4)]
        self.git("init", "-q", cwd=project.origin)
        self.release()
        self.git("init", "-qb", BRANCHES[0])
        assert porter(project, "init", "--upstream", str(project.origin), "--ref", "v0") == 0
        assert porter(project, "sync") == porter(project, "apply", "--all") == 0
        self.known = project.root / "known_failures.txt"
        self.known.touch()
        self.commit()
        for branch in BRANCHES[1:]:
            self.git("branch", branch)

    def release(self):
        tests = (
            f"\n    def test_{number}(self):\n" + "".join(f"        {line}\n" for line in body)
            for number, body in enumerate(self.bodies)
        )
        text = "import torch\n\n\nclass TestA:\n    x = torch.cuda.Event\n" + "".join(tests)
        for name in FILES:
            (self.project.origin / "test" / name).write_text(text)
        self.project.commit(cwd=self.project.origin)
        self.git("tag", f"v{self.count}", cwd=self.project.origin)

    def new_mark(self):
        self.count += 1
        return f"mark_{self.count}_"

    def entries(self):
        records = self.project.root.glob("patches/test/*.conflicts.json")
        return [entry for path in records for entry in json.loads(path.read_text())["conflicts"]]

    def stored(self):
        """The marks in what would be committed: in force, and in open conflicts."""
        diffs = self.project.root.glob("patches/test/*.manual.diff")
        lines = [line for path in diffs for line in path.read_text().splitlines()]
        text = "".join(line for line in lines if line.startswith("+")) + self.known.read_text()
        hunks = [line for each in self.entries() if "closed" not in each for line in each["hunk"]]
        waiting = "".join(line for line in hunks if not line.startswith("-"))
        return set(MARK.findall(text)), set(MARK.findall(waiting))

    def alive(self):
        return set.union(*self.stored())

    def at(self, ref):
        return self.marks[self.git("rev-parse", f"{ref}^{{tree}}")]

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-qm", self.new_mark(), "--allow-empty")
        self.remember()

    def remember(self):
        self.marks[self.git("rev-parse", "HEAD^{tree}")] = self.alive()

    def update(self):
        assert porter(self.project, "sync") == 0
        return porter(self.project, "regen")

    def switch(self):
        self.git("switch", "-q", self.rng.choice(BRANCHES))
        if self.rng.random() < 0.2:  # a colleague goes on, in a fresh clone
            for folder in ".porter", "generated", "upstream_tests":
                shutil.rmtree(self.project.root / folder)
        assert self.update() < 2

    def change_lines(self, change):
        """Change one line that is outside the markers, and save."""
        path = self.project.generated(self.rng.choice(FILES))
        parts = re.split(r"(?ms)(^<{7} .*?^>{7} .*?\n)", path.read_text())
        lines = [x for n, p in enumerate(parts) for x in ([p] if n % 2 else p.splitlines(True))]
        usable = [n for n, line in enumerate(lines) if line.startswith(" " * 8) and change(line)]
        if usable:
            before, at = self.alive(), self.rng.choice(usable)
            old, lines[at] = lines[at], change(lines[at])
            path.write_text("".join(lines))
            assert porter(self.project, "save", "--reason", "because") == 0
            assert self.alive() >= before - set(MARK.findall(old)) | set(MARK.findall(lines[at]))
            self.commit()

    def edit(self):
        mark, on_own_line = self.new_mark(), self.rng.random() < 0.3
        addition = f"\n        {mark}()\n" if on_own_line else f"  # {mark}\n"
        self.change_lines(lambda line: line.rstrip() + addition)

    def take_back(self):
        self.change_lines(lambda line: "  # " in line and line.rpartition("  # ")[0] + "\n")

    def add_known_failure(self):
        test = f"test/test_a.py::TestA::test_{self.rng.randrange(3)}_{self.new_mark()}"
        entry = Entry(test, Where(), "skip", "other", "why")
        if self.rng.random() < 0.5:
            KnownFailures(self.project.root).add([entry], replace=False)
        else:
            self.known.write_text(f"{self.known.read_text()}{entry}\n")
        self.commit()

    def remove_known_failure(self):
        if marks := MARK.findall(text := self.known.read_text()):
            self.known.write_text(re.sub(f".*{self.rng.choice(marks)}.*\n", "", text))
            self.commit()

    def bump(self):
        before, body = self.alive(), self.rng.choice(self.bodies)
        self.new_mark()
        at = self.rng.randrange(len(body))
        body[at : at + self.rng.randrange(2)] = [f"y = zeros({self.count}, device='cuda')"]
        self.release()
        assert porter(self.project, "sync", "--ref", f"v{self.count}") == 0
        assert porter(self.project, "regen") < 2
        assert self.alive() == before
        self.commit()

    def resolve(self):
        in_force, waiting = self.stored()
        is_from_branch = [e.get("from_other_branch") for e in self.entries() if "closed" not in e]
        side = self.rng.choice(["--mine", "--upstream"])
        porter(self.project, "resolve", "--all", side, "--reason", "decided")
        dropped = set(MARK.findall(str([each for each in self.entries() if "closed" in each])))
        assert self.alive() | dropped >= in_force | waiting
        if side == "--mine" and all(is_from_branch):
            assert self.stored()[0] == in_force
        self.commit()

    def combine(self):
        command = self.rng.choice(["merge", "merge", "rebase", "cherry-pick"])
        other = self.rng.choice(BRANCHES)
        bases = self.git("merge-base", "--all", "HEAD", other).split()
        if command == "cherry-pick":
            bases = self.git("log", "-1", "--format=%P", other).split()
            if len(bases) != 1:
                return
        elif command == "rebase":
            # Only the last commit is replayed, so that every tree on the way is known.
            bases = self.git("log", "-1", "--format=%P", "HEAD").split()
            if len(bases) != 1:
                return
        old, mine, theirs = set.union(*map(self.at, bases)), self.at("HEAD"), self.at(other)
        arguments = ["--onto", other, "HEAD^"] if command == "rebase" else [other]
        for options in [], ["-X", "no-renames"]:
            self.git(command, *options, *arguments, code=ANY)
            if not self.git("status", "--porcelain"):  # git has made a commit by itself
                self.remember()
            if "<<<<<<<" in (self.project.root / "porter.toml").read_text():
                self.git("checkout", self.rng.choice(["--ours", "--theirs"]), "porter.toml")
            if self.update() < 2:
                break
            assert not options  # it is loud if git has mixed two files, and says what to do
            self.git(command, "--abort", code=ANY)
            self.git("reset", "-q", "--hard")
            self.git("clean", "-qfd")
            self.git(command, "--abort", code=ANY)
        in_force, waiting = self.stored()
        assert in_force | waiting >= (mine & theirs) | ((mine | theirs) - old)
        revived = in_force & (old - (mine & theirs))
        assert not revived - set(MARK.findall(str(self.entries()))) or len(bases) > 1
        self.commit()
        self.git(command, "--continue", code=ANY)
        assert self.git("branch", "--show-current").strip() in BRANCHES

    def assert_a_fresh_clone_agrees(self):
        in_force, waiting = self.stored()
        clone = self.project.clone()
        assert porter(clone, "apply", "--all") == 0
        shown = "".join(clone.generated(name).read_text() for name in FILES)
        assert set(MARK.findall(shown + self.known.read_text())) >= in_force | waiting
        is_open = any("closed" not in each for each in self.entries())
        assert porter(clone, "status") == is_open


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("seed", range(int(os.environ.get("PORTER_TEST_WALKS", "6"))))
def test_nothing_is_lost_in_a_random_history(project, seed):
    port(b"x.cuda()\n", "test/a.py", Options())  # so that the forks need not import libcst
    history = History(project, seed)
    steps = {
        history.edit: 8,
        history.take_back: 3,
        history.add_known_failure: 3,
        history.remove_known_failure: 2,
        history.bump: 1,
        history.switch: 5,
        history.combine: 6,
        history.resolve: 2,
    }
    for step in history.rng.choices(list(steps), list(steps.values()), k=50):
        step()
    assert any(history.marks.values())
    history.assert_a_fresh_clone_agrees()
