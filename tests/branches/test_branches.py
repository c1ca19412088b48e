"""`porter branches` and `porter pick`, on release branches that each pin their own upstream."""

import json
import shutil
import textwrap

import pytest
from conftest import Project

OLD = """\
import torch
from torch.testing._internal.common_utils import TestCase


class TestLanes(TestCase):
    def test_open(self):
        lane = torch.ones(2, device="cuda")
        self.assertTrue(lane.all())

    def test_width(self):
        lane = torch.ones(3, dtype=torch.double)
        self.assertEqual(lane.sum(), 3)

    def test_merge(self):
        first = torch.zeros(4)
        second = torch.cat([first, first])
        self.assertEqual(second.numel(), 8)

    def test_twins(self):
        step = torch.rand(1)
        self.assertLess(step, 1)
        step = torch.rand(1)
        self.assertLess(step, 2)
"""
NEW = (
    OLD.replace("dtype=torch.double", "dtype=torch.float").replace("zeros(4)", "zeros(2, 2)")
    + """
    def test_toll(self):
        price = torch.tensor(5)
        self.assertEqual(price, 5)
"""
)
FILE = "test_lanes.py"
PLAIN = "import torch\n\n\ndef test_sign():\n    assert torch.ones(1).all()\n"


class Repository(Project):
    """Branch `old` pins upstream's tag v1, and `new` pins v2. `new` is checked out."""

    def save(self, reason, *replacements, name=FILE):
        for old, new in zip(replacements[::2], replacements[1::2], strict=True):
            self.edit(name, old, new)
        self.porter("save", "--reason", reason)

    def know(self, *lines):
        (self.root / "known_failures.txt").write_text("".join(f"{line}\n" for line in lines))

    def switch(self, branch):
        self.git("switch", "-q", branch)
        self.porter("sync")
        self.porter("apply", FILE)

    def table(self, *arguments, code=1):
        said = self.porter(
            "branches", "--format", "json", *(arguments or ("old", "new")), code=code
        )
        return json.loads(said)

    def states(self, *arguments, **options):
        rows = self.table(*arguments, **options)["rows"]
        return sorted(
            (row["reason"] or row["test"], *(cell["state"] for cell in row["branches"].values()))
            for row in rows
        )

    def manual_diff(self, name=FILE):
        return (self.root / "patches" / "test" / f"{name}.manual.diff").read_text()


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    repo = Repository(tmp_path_factory.mktemp("branches"))
    repo.git("init", "-q", cwd=repo.origin)
    for tag, files in {"v1": {FILE: OLD}, "v2": {FILE: NEW, "test_roads.py": PLAIN}}.items():
        for name, text in {"test_signs.py": PLAIN, **files}.items():
            (repo.origin / "test" / name).write_text(text)
        repo.commit(cwd=repo.origin)
        repo.git("tag", tag, cwd=repo.origin)
    repo.git("init", "-q", "-b", "old")
    repo.porter("init", "--upstream", "../pytorch", "--ref", "v1")
    repo.porter("sync")
    repo.porter("apply", FILE)
    repo.commit()
    repo.git("switch", "-qc", "new")
    repo.porter("sync", "--ref", "v2")
    repo.porter("regen")
    repo.commit()
    return repo


@pytest.fixture
def repo(template, tmp_path):
    repo = Repository(tmp_path)
    shutil.copytree(template.root.parent, tmp_path, dirs_exist_ok=True)
    return repo


def test_each_state_of_a_hand_edit(repo):
    repo.save("shared", "lane.all()", "lane.cpu().all()")
    repo.save("only new", "torch.tensor(5)", "torch.tensor(5).npu()")
    repo.save("clashes", "zeros(2, 2)", "zeros(2, 2, dtype=torch.half)")
    repo.save(
        "second twin",
        "1)\n        self.assertLess(step, 2",
        "1).npu()\n        self.assertLess(step, 2",
    )
    repo.porter("apply", "test_roads.py", "test_signs.py")
    repo.save("new file", "ones(1)", "ones(1).npu()", name="test_roads.py")
    repo.save("unported there", "ones(1)", "ones(1).npu()", name="test_signs.py")
    repo.commit()
    repo.switch("old")
    repo.save("shared", "lane.all()", "lane.cpu().all()")
    repo.save("upstream has it", "torch.double", "torch.float")
    repo.save(
        "first twin",
        "1)\n        self.assertLess(step, 1",
        "1).npu()\n        self.assertLess(step, 1",
    )
    repo.commit()

    before = repo.git("status", "--short", "--branch")
    expected = [
        ("clashes", "conflict", "there"),
        ("first twin", "there", "missing"),
        ("new file", "not-needed", "there"),
        ("only new", "not-needed", "there"),
        ("second twin", "missing", "there"),
        ("shared", "there", "there"),
        ("unported there", "missing", "there"),
        ("upstream has it", "there", "not-needed"),
    ]
    assert repo.states() == expected
    assert repo.git("status", "--short", "--branch") == before
    shutil.rmtree(repo.origin)  # the other pin is kept, and so is the answer
    assert repo.states() == expected

    text = repo.porter("branches", "old", "new", "--missing", "--only", FILE, code=1)
    assert text.startswith(textwrap.dedent("""\
        old             new      test/test_lanes.py
        there           missing    TestLanes::test_twins: +step = torch.rand(1).npu()  # first twin
    """))  # fmt: skip
    assert "# shared" not in text and "would conflict" in text
    assert "run on new: porter pick old test_lanes.py::TestLanes::test_twins" in text
    assert repo.states("new", "--only", f"{FILE}::test_open", code=0) == [
        ("shared", "there", "there")
    ]

    shutil.rmtree(repo.root / ".porter" / "upstreams")
    table = repo.table()
    assert "unknown" in {row["branches"]["new"]["state"] for row in table["rows"]}
    assert "is not to be had here" in table["notes"][0]


def test_pick_by_test_and_by_file(repo):
    repo.save("needs math", "import torch\n", "import math\nimport torch\n")
    repo.save("is exact", "assertLess(step, 1)", "assertLess(step, math.pi)")
    repo.save("on the host", "lane.all()", "lane.cpu().all()")
    repo.save("only new", "torch.tensor(5)", "torch.tensor(5).npu()")
    repo.save("half", "zeros(2, 2)", "zeros(2, 2, dtype=torch.half)")
    repo.commit()
    repo.switch("old")
    repo.save("own", "lane.sum()", "lane.sum().item()")

    assert "no hand edit" in repo.porter("pick", "new", f"{FILE}::TestLanes::test_typo", code=2)
    said = repo.porter("pick", "new", f"{FILE}::TestLanes::test_twins")
    assert "(needs math) comes too" in said
    assert all(
        f"# {reason}\n" in repo.manual_diff() for reason in ("own", "needs math", "is exact")
    )
    assert "math.pi" in repo.generated(FILE).read_text() and "host" not in repo.manual_diff()

    said = repo.porter("pick", "new", FILE, code=1)
    assert "(only new) is not needed: upstream has no such test" in said
    assert "1 conflict on record" in said and "# on the host\n" in repo.manual_diff()
    assert "conflict" in repo.porter("status", code=1)
    repo.porter("resolve", FILE, "--upstream", "--reason", "no half before v2")
    repo.commit()
    assert ("half", "not-needed", "there") in repo.states()
    assert [row for row in repo.states() if "missing" in row] == [("own", "there", "missing")]
    repo.porter("pick", "new", "--all")
    assert repo.git("status", "--short") == ""


def test_a_conflict_that_was_resolved_by_hand_counts_as_there(repo):
    repo.save("half", "zeros(2, 2)", "zeros(2, 2).half()")
    repo.commit()
    repo.switch("old")
    repo.save("by hand", "zeros(4)", "zeros(4).half()")
    repo.commit()
    assert repo.states(code=0) == [("by hand", "there", "there")]


def test_known_failures_and_moved_tests(repo):
    name = f"test/{FILE}::TestLanes"
    repo.know(
        f"{name}PRIVATEUSE1::test_open_npu_int8 | everywhere | skip | crash | shared",
        f"{name}NPU::test_width_npu | hardware | xfail | dtype | no double | fails with: TypeError",
        f"{name}NPU::test_toll_npu | everywhere | skip | other | only new",
        f"{name}::test_merge | everywhere | xfail | shape | other action",
        f"{name}::test_made_at_import | everywhere | skip | other | generated",
        "test/test_roads.py | everywhere | skip | other | new file",
    )
    repo.configure(f'move_to_npu = ["{FILE}::TestLanes::test_width"]')
    repo.porter("regen")
    repo.commit()
    repo.switch("old")
    repo.know(
        f"{name}NPU::test_open_npu_int8 | everywhere | skip | crash | shared",
        f"{name}::test_merge | everywhere | skip | shape | other action",
    )
    repo.commit()
    assert repo.states() == [
        ("TestLanes::test_width", "missing", "there"),
        ("generated", "missing", "there"),
        ("new file", "not-needed", "there"),
        ("no double", "missing", "there"),
        ("only new", "not-needed", "there"),
        ("other action", "there", "conflict"),
        ("shared", "there", "there"),
    ]
    repo.porter("pick", "new", f"{FILE}::TestLanes::test_width")
    known = (repo.root / "known_failures.txt").read_text()
    assert "no double | fails with: TypeError" in known and "generated" not in known
    assert "@npu_support.on_npu\n    def test_width" in repo.generated(FILE).read_text()
    assert "it is recorded as `skip`" in repo.porter("pick", "new", FILE, code=1)


def test_pick_a_commit_adds_changes_and_removes(repo):
    entry = f"test/{FILE}::TestLanes::test_width | everywhere | skip | dtype | no double"
    repo.save("first try", "lane.all()", "lane.cpu().all()")
    repo.save("temporary", "second.numel()", "second.cpu().numel()")
    repo.know(entry)
    repo.commit()
    repo.save("not picked", "assertLess(step, 1)", "assertLess(step, 1.5)")
    repo.commit()
    repo.save("second try", "lane.cpu().all()", "lane.bool().all()", "second.cpu()", "second")
    repo.know()
    repo.commit()

    # Another work tree, which has its own upstream_tests/ at its own pin.
    other = Repository(repo.root.parent / "other")
    other.root.rmdir()
    repo.git("worktree", "add", "-q", other.root, "old")
    shutil.rmtree(other.origin)
    other.origin.symlink_to(repo.origin)
    other.porter("sync")
    shutil.rmtree(repo.origin)
    other.porter("pick", "--commit", "new~2")
    assert entry in (other.root / "known_failures.txt").read_text()

    other.edit(FILE, "import torch\n", "import torch  # unsaved\n")
    assert "unsaved edits" in other.porter("pick", "--commit", "new", FILE, code=1)
    other.edit(FILE, "  # unsaved", "")
    said = other.porter("pick", "--commit", "new")
    assert "removed the edit in TestLanes::test_merge (temporary)" in said
    assert entry not in (other.root / "known_failures.txt").read_text()
    ported = other.generated(FILE).read_text()
    assert "lane.bool().all()" in ported and "cpu()" not in ported and "1.5" not in ported
    assert "second try" in other.manual_diff()
    other.porter("pick", "--commit", "new~2..new")
    assert "1.5" in other.generated(FILE).read_text()
    assert other.porter("check").endswith("no findings.\n")


def test_upstream_as_a_folder_for_each_branch(repo):
    for branch, tag in ("old", "v1"), ("new", "v2"):
        repo.git("worktree", "add", "-q", f"../{tag}", tag, cwd=repo.origin)
        repo.git("switch", "-q", branch)
        repo.porter("sync", "--upstream", f"../{tag}")
        repo.commit()
    repo.save("only new", "torch.tensor(5)", "torch.tensor(5).npu()")
    repo.commit()
    (repo.root.parent / "v1" / "test" / FILE).write_text(NEW)
    assert repo.states() == [("only new", "unknown", "there")]
    (repo.root.parent / "v1" / "test" / FILE).write_text(OLD)
    assert repo.states(code=0) == [("only new", "not-needed", "there")]


def test_bad_input(repo):
    assert "no commit `olde`" in repo.porter("branches", "olde", "new", code=2)
    assert "two different" in repo.porter("branches", "new", "new", code=2)
    assert "--all" in repo.porter("pick", "old", code=2)
    repo.know("not an entry")
    repo.commit()
    assert "on `new`: known_failures.txt:1: " in repo.porter("branches", "old", "new", code=2)
    repo.git("switch", "-q", "--orphan", "empty")
    repo.git("commit", "-qm", "Nothing", "--allow-empty")
    repo.git("switch", "-qf", "new")
    assert "`empty` has no porter.toml" in repo.porter("pick", "empty", "--all", code=2)


def test_a_test_may_have_several_known_failures(repo):
    test = f"test/{FILE}::TestLanes::test_open | hardware | xfail"
    dtype, memory = (
        f"{test} | dtype | a | fails with: DT_BOOL",
        f"{test} | memory | b | fails with: OOM",
    )
    repo.know(dtype, memory)
    repo.commit()
    repo.know(memory)
    repo.commit()
    repo.switch("old")
    assert repo.states("old", "new^") == [("a", "missing", "there"), ("b", "missing", "there")]

    def stored():
        return (repo.root / "known_failures.txt").read_text().splitlines()[1:]

    assert repo.porter("pick", "new^", "--all").count("added") == 2
    assert stored() == [dtype, memory]
    repo.porter("pick", "--commit", "new")
    assert stored() == [memory]
    assert repo.porter("pick", "new^", "--all").count("added") == 1
    assert stored() == [dtype, memory]


def test_a_second_pick_keeps_the_open_conflict_of_the_first(repo):
    repo.save("Halves", "zeros(2, 2)", "zeros(2, 2).half()", "lane.all()", "lane.cpu().all()")
    repo.commit()
    repo.switch("old")
    repo.porter("pick", "new", f"{FILE}::TestLanes::test_merge", code=1)
    repo.porter("pick", "new", f"{FILE}::TestLanes::test_open")
    assert "half()" in repo.generated(FILE).read_text()
    repo.porter("check", code=1)


def test_an_edit_that_is_a_conflict_on_the_other_branch_is_named(repo):
    repo.switch("old")
    repo.git("switch", "-qc", "bumped")
    repo.save("Halves", "zeros(4)", "zeros(4).half()")
    repo.porter("sync", "--ref", "v2")
    repo.porter("regen", code=1)
    repo.commit()
    copy = shutil.copytree(repo.root, repo.root.with_name("copy"))
    repo.switch("old")
    assert "test_merge (Halves)" in repo.porter("pick", "bumped", "--all", code=1)
    assert "has an open conflict" in repo.porter("import", copy / "patches", code=1)


def test_an_edit_is_not_picked_into_a_block_with_another_condition(repo):
    test = "def test_a(dtype):\n    if dtype == 1:\n        x = 1\n        y = 2\n        z = 3\n"
    for branch, tag, text in ("old", "v3", test), ("new", "v4", test.replace("==", "!=")):
        (repo.origin / "test" / "test_signs.py").write_text(text)
        repo.commit(cwd=repo.origin)
        repo.git("tag", tag, cwd=repo.origin)
        repo.switch(branch)
        repo.porter("sync", "--ref", tag)
        repo.porter("regen")
        repo.porter("apply", "test_signs.py")
        if branch == "old":
            repo.save("Coarse", "z = 3", "z = 4", name="test_signs.py")
        repo.commit()
    assert repo.states() == [("Coarse", "there", "conflict")]
    assert "1 conflict" in repo.porter("pick", "old", "--all", code=1)
