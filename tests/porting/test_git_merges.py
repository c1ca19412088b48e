"""What `porter regen` makes of the files that a git command left in conflict."""

import json

import pytest

from porter.workspace.git_attributes import remove_union_merge

TEST = """\
import unittest


class TestA(unittest.TestCase):
    def test_one(self):
        y = 1
        self.assertEqual(y, 1)

    def test_two(self):
        z = 2
        self.assertEqual(z, 2)
"""


@pytest.fixture
def repo(project):
    project.upstream({"test_a.py": TEST, "test_b.py": TEST})
    project.porter("apply", "--all")
    project.git("init", "-qb", "main")
    project.commit()
    return project


def save(repo, reason, *lines, name="test_a.py"):
    """Put the reason in a comment after each of these lines."""
    repo.porter("regen")
    for line in lines:
        repo.edit(name, line, f"{line}  # {reason}")
    repo.porter("save", "--reason", reason)


def text(repo, name="test_a.py"):
    return repo.generated(name).read_text()


def record(repo):
    return json.loads((repo.root / "patches/test/test_a.py.conflicts.json").read_text())


def clash(repo):
    """Both branches edit `y = 1`, and each has an edit of its own."""
    repo.git("switch", "-qc", "other")
    save(repo, "THEIRS", "y = 1")
    save(repo, "CLEAN", "z = 2")
    repo.commit()
    repo.git("switch", "-q", "main")
    save(repo, "MINE", "y = 1")
    save(repo, "OWN", "import unittest")


COMMANDS = [
    "merge other",
    "merge --squash other",
    "cherry-pick other",
    "cherry-pick --no-commit other",
    "rebase other",
    "rebase --apply other",
    "stash pop",
]


@pytest.mark.parametrize("command", COMMANDS)
def test_mine_is_the_edit_of_the_branch_that_i_am_on(repo, command):
    if command == "stash pop":  # a stash cannot put a new file over one that is there
        save(repo, "START", "self.assertEqual(z, 2)")
        repo.commit()
    clash(repo)
    if command == "stash pop":
        repo.git("stash")
        repo.git("merge", "other")
    else:
        repo.commit()
    repo.git(*command.split(), code=1)
    assert "porter regen" in repo.porter("resolve", "--all", "--mine", "--reason", "x", code=2)
    assert "TestA::test_one (THEIRS)" in repo.porter("regen", code=1)
    repo.porter("resolve", "--all", "--mine", "--reason", "decided")
    assert all(word in text(repo) for word in ("MINE", "OWN", "CLEAN"))
    assert "THEIRS" not in text(repo)
    [entry] = record(repo)["conflicts"]
    assert "+        y = 1  # THEIRS" in entry["hunk"] and entry["dropped"] == "hand edit"
    repo.porter("regen")
    repo.porter("check")


def test_a_conflict_that_is_committed_is_in_every_clone(repo):
    clash(repo)
    repo.commit()
    repo.git("merge", "other", code=1)
    repo.porter("regen", code=1)
    repo.git("commit", "-qam", "Merge")  # this adds no new file
    clone = repo.clone()
    assert "TestA::test_one (THEIRS)" in clone.porter("check", code=1)
    clone.porter("resolve", "--all", "--upstream", "--reason", "decided")
    assert all(word in text(clone) for word in ("THEIRS", "OWN", "CLEAN"))
    assert "MINE" not in text(clone)
    assert "+        y = 1  # MINE" in record(clone)["conflicts"][0]["hunk"]
    manual = (clone.root / "patches/test/test_a.py.manual.diff").read_text()
    assert "test_one # THEIRS" in manual and "test_two # CLEAN" in manual


def test_a_diff_that_was_added_with_markers_can_still_be_merged(repo):
    clash(repo)
    repo.commit()
    repo.git("merge", "other", code=1)
    repo.git("add", "patches")
    command = repo.porter("regen", code=2).split("`")[1]
    repo.git(*command.split()[1:])
    repo.porter("regen", code=1)
    assert all(word in text(repo) for word in ("MINE", "THEIRS", "OWN", "CLEAN"))


def test_unsaved_edits_can_be_saved_after_a_merge(repo):
    clash(repo)
    repo.commit()
    repo.edit("test_a.py", "(z, 2)", "(z, 2.0)")
    repo.git("merge", "other", code=1)
    assert "unsaved edits" in repo.porter("regen", code=1)
    repo.porter("save", "--reason", "late")
    assert all(word in text(repo) for word in ("MINE", "THEIRS", "CLEAN", "(z, 2.0)"))


def test_a_diff_that_git_takes_for_a_rename_keeps_its_own_edits(repo):
    save(repo, "START", "y = 1", "z = 2")
    repo.commit()
    repo.git("switch", "-qc", "other")
    save(repo, "THEIRS", "import unittest")
    repo.commit()
    repo.git("switch", "-q", "main")
    repo.porter("regen")
    repo.generated("test_a.py").write_text(TEST)
    repo.porter("save", "--reason", "not needed")
    save(repo, "START", "y = 1", "z = 2", name="test_b.py")
    repo.commit()
    assert "test_b.py.manual.diff" in repo.git("merge", "other", code=1)
    repo.porter("regen")
    assert text(repo) == TEST.replace("import unittest", "import unittest  # THEIRS")
    assert text(repo, "test_b.py").count("START") == 2 and "THEIRS" not in text(repo, "test_b.py")


def entry(name, action="skip", reason="why"):
    return f"test/test_a.py::TestA::test_{name} | everywhere | {action} | other | {reason}"


A, B, C = map(entry, "abc")
KNOWN_FAILURES = {
    "one removes, one adds beside it": ([A], [], [A, B], [B]),
    "both add": ([A], [A, B], [A, C], [A, B, C]),
    "comments stay with their entry": ([A], ["# b", B], [A, "# c", C], ["# b", B, "# c", C]),
    "one deletes the file": ([A], None, [A, B], [B]),
    "one removes, one rewords": ([A, B], [B], [entry("a", reason="new"), B, C], "disputed"),
    "skip against xfail": ([A], [A, B], [A, entry("b", "xfail"), C], "disputed"),
}


@pytest.mark.parametrize("name", KNOWN_FAILURES)
def test_known_failures_are_merged_by_entry(repo, name):
    base, mine, theirs, wanted = KNOWN_FAILURES[name]
    file = repo.root / "known_failures.txt"
    for switch, lines in (["main"], base), (["-c", "other"], theirs), (["main"], mine):
        repo.git("switch", "-q", *switch)
        file.unlink() if lines is None else file.write_text("".join(f"{x}\n" for x in lines))
        repo.commit()
    repo.git("merge", "other", code=1)
    for _ in range(2):
        repo.porter("regen", code=int(wanted == "disputed"))
    lines = file.read_text().splitlines()[1:]
    if wanted == "disputed":
        assert C in lines[: lines.index("<<<<<<< yours: keep the entries that hold")]
        assert "known_failures.txt" in repo.porter("check", code=1)
    else:
        assert lines == wanted


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"a b\n/known_failures.txt merge=union\nc d\n", b"a b\nc d\n"),
        (b"a b\r\nknown_failures.txt\tmerge=union\r\n", b"a b\r\n"),
        (b"/known_failures.txt text merge=union eol=lf", b"/known_failures.txt text eol=lf"),
        (b"/patches/unchanged.txt merge=union\n", b"/patches/unchanged.txt merge=union\n"),
    ],
)
def test_union_merge_is_taken_out_of_stored_attributes(tmp_path, before, after):
    (tmp_path / ".gitattributes").write_bytes(before)
    remove_union_merge(tmp_path)
    assert (tmp_path / ".gitattributes").read_bytes() == after
