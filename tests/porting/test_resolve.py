import json
import re

import pytest

TEST = """\
class TestA(TestCase):
    def test_one(self):
        x = ones(1)
        y = x + 1
        self.assertEqual(y, 2)

    def test_two(self):
        x = zeros(2)
        y = x - 1
        self.assertEqual(y, -1)
"""
NEW = TEST.replace("(y, 2)", "(y, 3)").replace("(y, -1)", "(y, -3)")


@pytest.fixture
def bumped(project):
    """Two conflicts in test_a.py, and a hand edit in a file that upstream deleted."""
    project.upstream({"test_a.py": TEST, "test_gone.py": "x = 1\n"})
    project.porter("apply", "--all")
    project.edit("test_a.py", "(y, 2)", "(y, 2, atol=1)")
    project.edit("test_a.py", "(y, -1)", "(y, -1, atol=2)")
    project.edit("test_a.py", "ones(1)", "ones(7)")
    project.edit("test_gone.py", "1", "2")
    project.porter("save", "--reason", "coarse")
    project.upstream({"test_a.py": NEW, "test_gone.py": None})
    assert "porter resolve" in project.porter("regen", code=1)
    return project


def recorded(project, name="test_a.py"):
    record = project.root / f"patches/test/{name}.conflicts.json"
    return json.loads(record.read_text())["conflicts"]


def test_all_conflicts_take_upstreams_side(bumped):
    bumped.porter("resolve", "--all", "--upstream", "--reason", "upstream fixed it")
    assert bumped.generated("test_a.py").read_text() == NEW.replace("ones(1)", "ones(7)")
    assert not bumped.generated("test_gone.py").exists()
    first, second = recorded(bumped)
    assert (first["test"], first["reason"]) == ("TestA::test_one", "coarse")
    assert (first["dropped"], first["closed"]) == ("hand edit", "upstream fixed it")
    assert "+        self.assertEqual(y, -1, atol=2)" in second["hunk"]
    assert "+x = 2" in recorded(bumped, "test_gone.py")[0]["hunk"]
    for command in "status", "regen", "check":
        bumped.porter(command)
    assert "no conflicts" in bumped.porter("resolve", "--all", "--mine", "--reason", "again")


def test_each_test_and_file_can_take_its_own_side(bumped):
    def resolve(target, side, code=0):
        return bumped.porter("resolve", target, side, "--reason", "decided", code=code)

    assert "TestA::test_one, TestA::test_two" in resolve("test_a.py::TestA::test_no", "--mine", 2)
    assert "1 more conflict" in resolve("test_a.py::TestA::test_two", "--mine")
    assert "conflict   test/test_a.py" in bumped.porter("status", code=1)
    resolve("test_a.py", "--upstream")
    resolve("test_gone.py", "--mine")
    wanted = NEW.replace("ones(1)", "ones(7)").replace("(y, -3)", "(y, -1, atol=2)")
    bumped.run("rm", "-r", "generated", ".porter")
    bumped.porter("apply", "--all")
    assert bumped.generated("test_a.py").read_text() == wanted
    assert bumped.generated("test_gone.py").read_text() == "x = 2\n"
    assert [each["dropped"] for each in recorded(bumped)] == ["hand edit", "upstream's change"]
    assert "+        self.assertEqual(y, -3)" in recorded(bumped)[1]["hunk"]
    bumped.porter("status")


def test_the_conflicts_of_a_bump_are_resolved_on_a_fresh_clone(bumped):
    marked = bumped.generated("test_a.py").read_text()
    bumped.run("rm", "-r", "generated", ".porter")
    assert bumped.porter("check", code=1).count("conflict-marker") == 3
    assert bumped.porter("regen", "--check", code=1).count(": conflict:") == 3
    bumped.porter("apply", "--all")
    assert bumped.generated("test_a.py").read_text() == marked
    bumped.porter("resolve", "--all", "--mine", "--reason", "still needed")
    wanted = TEST.replace("ones(1)", "ones(7)").replace("(y, 2)", "(y, 2, atol=1)")
    assert bumped.generated("test_a.py").read_text() == wanted.replace("-1)", "-1, atol=2)")
    assert bumped.generated("test_gone.py").read_text() == "x = 2\n"
    manual = (bumped.root / "patches/test/test_a.py.manual.diff").read_text()
    assert "TestA::test_two # coarse; still needed" in manual


@pytest.mark.parametrize(
    "again",
    [
        "import os\n\n" + NEW,
        NEW.replace("x + 1", "1 + x"),
        NEW.replace("(y, 3)", "(y, 4)"),
        NEW.replace("    def test_one", '    """\n=======\n"""\n\n    def test_one'),
    ],
)
def test_an_open_conflict_keeps_its_place_in_the_next_bump(bumped, again):
    bumped.upstream({"test_a.py": again})
    bumped.porter("regen", code=1)
    bumped.porter("resolve", "test_a.py::TestA::test_one", "--mine", "--reason", "ours")
    bumped.porter("resolve", "--all", "--upstream", "--reason", "theirs")
    wanted = re.sub(r"\(y, [34]\)", "(y, 2, atol=1)", again.replace("ones(1)", "ones(7)"))
    assert bumped.generated("test_a.py").read_text() == wanted


def test_deleted_tests_come_back_in_their_order_one_at_a_time(project):
    underlined = TEST.replace("x = ones(1)", '"""Title\n=======\n"""\n        x = ones(1)')
    last = "\n    def test_last(self):\n        self.assertTrue(done)\n"
    project.upstream({"test_a.py": underlined + last})
    project.porter("apply", "--all")
    project.edit("test_a.py", "(y, 2)", "(y, 2, atol=1)")
    project.edit("test_a.py", "(y, -1)", "(y, -1, atol=2)")
    project.porter("save", "--reason", "coarse")
    wanted = project.generated("test_a.py").read_text()
    project.upstream({"test_a.py": "class TestA(TestCase):" + last})
    project.porter("regen", code=1)
    for test in "test_two", "test_one":
        project.porter("resolve", f"test_a.py::TestA::{test}", "--mine", "--reason", "ours")
    assert sorted(project.generated("test_a.py").read_text().split()) == sorted(wanted.split())
    project.porter("status")


def test_an_edit_with_no_known_place_is_not_put_somewhere(bumped):
    bumped.upstream({"test_a.py": TEST, "test_gone.py": "x = 1\n"})
    bumped.porter("regen", code=1)
    bumped.porter("resolve", "--all", "--mine", "--reason", "back again")
    bumped.upstream({"test_a.py": NEW, "test_gone.py": None})
    bumped.run("rm", "-r", "generated", ".porter")
    bumped.porter("regen", code=1)
    before = bumped.generated("test_a.py").read_text()
    said = bumped.porter("resolve", "test_a.py", "--mine", "--reason", "ours", code=1)
    assert "does not know where" in said
    assert bumped.generated("test_a.py").read_text() == before
    bumped.porter("resolve", "--all", "--upstream", "--reason", "theirs")
    assert bumped.generated("test_a.py").read_text() == NEW.replace("ones(1)", "ones(7)")
    bumped.porter("status")


def test_the_conflicts_of_an_import_are_resolved_on_a_fresh_clone(project, tmp_path):
    project.upstream({"test_a.py": NEW})
    hunk = "@@ -3,3 +3,3 @@\n         x = ones(1)\n         y = x + 1\n"
    hunk += "-        self.assertEqual(y, 2)\n+        self.assertEqual(y, 2, atol=1)\n"
    (patches := tmp_path / "patches").mkdir()
    for name in "test_a.py", "test_missing.py":
        (patches / f"{name}.patch").write_text(f"--- a/test/{name}\n+++ b/test/{name}\n{hunk}")
    project.porter("import", patches, code=1)
    project.run("rm", "-r", "generated", ".porter")
    project.porter("resolve", "--all", "--upstream", "--reason", "too old")
    assert project.generated("test_a.py").read_text() == NEW
    for name in "test_a.py", "test_missing.py":
        assert [each["closed"] for each in recorded(project, name)] == ["too old"]
    project.porter("status")


def test_unused_accept_entries_are_removed_at_once(bumped):
    def entry(name, finding="lost-assertion"):
        return (
            f'# About {name}\n[[accept]]\nfile = "{name}"\nfinding = "{finding}"\nreason = "x"\n\n'
        )

    bumped.upstream({"test_b.py": TEST})
    bumped.porter("apply", "test_b.py")
    bumped.edit("test_b.py", "        self.assertEqual(y, 2)\n", "")
    bumped.porter("save", "test_b.py", "--reason", "weaker")
    toml = bumped.root / "porter.toml"
    start, end = toml.read_text() + "\n", "# Ours\n[renames]\n"
    used, in_conflict = entry("test_b.py"), entry("test_a.py")
    unused = entry("test_old.py"), entry("test_b.py", "lost-test"), entry("nn/")
    toml.write_text(start + unused[0] + used + unused[1] + in_conflict + unused[2] + end)
    assert bumped.porter("check", code=1).count("--remove-unused") == 3
    assert bumped.porter("check", "--remove-unused", code=1).count("removed the") == 3
    assert toml.read_text() == start + used + in_conflict + end


def test_one_command_resolves_the_conflicts_of_an_import_and_of_regen(project, tmp_path):
    project.upstream({"test_a.py": TEST})
    patch = tmp_path / "test_a.py.patch"
    hunk = "@@ -8,2 +8,2 @@\n         x = zeros(2)\n-        y = x - 7\n+        y = x - 8\n"
    patch.write_text(f"--- a/test/test_a.py\n+++ b/test/test_a.py\n{hunk}")
    project.porter("import", patch, code=1)
    project.edit("test_a.py", "(y, 2)", "(y, 2, atol=1)")
    project.porter("save", "--reason", "coarse")
    project.upstream({"test_a.py": NEW})
    project.porter("regen", code=1)
    project.porter("resolve", "--all", "--upstream", "--reason", "too old")
    assert project.generated("test_a.py").read_text() == NEW
    assert [each["closed"] for each in recorded(project)] == ["too old"] * 2
    project.porter("status")
